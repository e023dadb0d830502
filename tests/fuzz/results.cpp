// Whatever reads as results can be put in every report.
#include "reports/html.h"
#include "reports/json.h"
#include "reports/junit.h"
#include "reports/markdown.h"
#include "reports/merge.h"
#include "reports/terminal.h"
#include "tests/fuzz/target.h"

void fakecheck::fuzz(std::string_view input) {
  const Results results = decode_results(input);
  without_complaint([&] {
    const History history = history_of(results, decode_results(results_json(results)));
    results_html(results, &history);
    results_junit(results);
    insist(results_markdown(results, &history).size() <= kMarkdownBytes);
    findings_text(results, [](const Failure&) { return ""; });
    summary_text(results);
  });
  merge({{"results", results}});
}
