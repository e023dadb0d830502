#include "reports/junit.h"

#include <fmt/format.h>

#include "reports/escape.h"
#include "reports/terminal.h"

namespace fakecheck {

std::string results_junit(const Results& results) {
  std::map<std::string, std::vector<const Finding*>> failing;
  for (const Finding& finding : results.findings) {
    if (finding.fails) failing[finding.op].push_back(&finding);
  }
  const std::string suite = xml_escaped(fmt::format("fakecheck.{}", results.run.list_name()));
  std::string cases;
  size_t skipped = 0;
  for (const OpResult& op : results.ops) {
    std::string body;
    if (const auto findings = failing.find(op.op); findings != failing.end()) {
      std::string text;
      for (const Finding* finding : findings->second) {
        const Failure* example = results.example_of(*finding);
        text += headline(*finding) + "\n" + (example != nullptr ? explanation(*example) : "");
      }
      const Finding& first = *findings->second.front();
      body = fmt::format(R"(<failure type="{}" message="{}">{}</failure>)", name_of(first.type),
                         xml_escaped(headline(first)), xml_escaped(text));
    } else if (!op.why_no_samples.empty()) {
      body = fmt::format(R"(<skipped message="{}"/>)", xml_escaped(op.why_no_samples));
      ++skipped;
    }
    cases += fmt::format("    <testcase classname=\"{}\" name=\"{}\">{}</testcase>\n", suite, xml_escaped(op.op), body);
  }
  return fmt::format(R"(<?xml version="1.0" encoding="UTF-8"?>
<testsuites>
  <testsuite name="{}" tests="{}" failures="{}" errors="0" skipped="{}">
{}  </testsuite>
</testsuites>
)",
                     suite, results.ops.size(), failing.size(), skipped, cases);
}

}  // namespace fakecheck
