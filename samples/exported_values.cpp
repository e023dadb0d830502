#include "samples/exported_values.h"

#include <unordered_map>

#include "samples/schema.h"

namespace fakecheck {
namespace {

using namespace json_reading;

template <typename Value, size_t kCount>
Value numbered(const std::array<std::pair<int64_t, Value>, kCount>& table, const Json& json,
               std::string_view expected) {
  const auto* found = std::ranges::find(table, integer_from(json), &std::pair<int64_t, Value>::first);
  if (found == table.end()) reject(expected, json);
  return found->second;
}

}  // namespace

Dtype exported_dtype(const Json& json) {
  using enum Dtype;
  constexpr auto kTable = std::to_array<std::pair<int64_t, Dtype>>(
      {{1, u8},        {2, i8},      {3, i16},         {4, i32},         {5, i64},        {6, f16},   {7, f32},
       {8, f64},       {9, c32},     {10, c64},        {11, c128},       {12, b8},        {13, bf16}, {28, u16},
       {29, f8e4m3fn}, {30, f8e5m2}, {31, f8e4m3fnuz}, {32, f8e5m2fnuz}, {33, f8e8m0fnu}, {34, u32},  {35, u64}});
  return numbered(kTable, json, "the number of a dtype");
}

Layout exported_layout(const Json& json) {
  using enum Layout;
  return numbered(std::to_array<std::pair<int64_t, Layout>>({{1, sparse_coo},
                                                             {2, sparse_csr},
                                                             {3, sparse_csc},
                                                             {4, sparse_bsr},
                                                             {5, sparse_bsc},
                                                             {6, mkldnn},
                                                             {7, strided}}),
                  json, "the number of a layout");
}

Format exported_format(const Json& json) {
  using enum Format;
  return numbered(std::to_array<std::pair<int64_t, Format>>(
                      {{1, contiguous}, {2, channels_last}, {3, channels_last_3d}, {4, preserve}}),
                  json, "the number of a memory format");
}

std::string exported_device(const Json& json) {
  const Json* index = find(json, "index");
  return text_from(member(json, "type")) + (index != nullptr ? fmt::format(":{}", count_from(*index)) : "");
}

double exported_float(const Json& json) {
  if (json.is_number()) return json.get<double>();
  if (json == "NaN") return std::numeric_limits<double>::quiet_NaN();
  if (json != "Infinity" && json != "-Infinity") reject("a number", json);
  return (json == "Infinity" ? 1 : -1) * std::numeric_limits<double>::infinity();
}

std::pair<std::string, const Json&> alternative(const Json& json) {
  if (!json.is_object() || json.size() != 1) reject("an object with one key", json);
  return {json.begin().key(), json.front()};
}

Extent exported_extent(const Json& json) {
  const auto [key, value] = alternative(json);
  if (key == "as_int") return integer_from(value);
  const Json* hint = find(value, "hint");
  const bool rests_on_data =
      hint == nullptr || text_from(member(value, "expr_str")).find("Symbol('u") != std::string::npos;
  return rests_on_data ? Extent("unbacked") : Extent(integer_from(member(*hint, "as_int")));
}

TensorInfo exported_tensor(const Json& json) {
  const auto extents = list_of(exported_extent, limits::kRank, "rank");
  TensorInfo tensor{exported_dtype(member(json, "dtype")), extents(member(json, "sizes")),
                    extents(member(json, "strides")), exported_extent(member(json, "storage_offset")),
                    exported_device(member(json, "device"))};
  tensor.layout = exported_layout(member(json, "layout"));
  if (tensor.layout == Layout::strided && tensor.sizes.size() != tensor.strides.size())
    reject("as many strides as sizes", json);
  return tensor;
}

std::string op_named(const std::string& target) {
  constexpr std::string_view kOps = "torch.ops.";
  if (target.starts_with(kOps))
    return canonical_op_name(target, {target.substr(kOps.size(), target.find('.', kOps.size()) - kOps.size())});
  static const std::unordered_map<std::string, std::string> kRenamed{
      {"sym_not", "not_"}, {"sym_int", "trunc"}, {"sym_float", "to_float"}, {"sym_max", "max"},
      {"sym_min", "min"},  {"sym_sqrt", "sqrt"}, {"_sym_sqrt", "sqrt"},     {"sym_ite", "ite"}};
  const std::string name = target.substr(target.rfind('.') + 1);
  if (const auto renamed = kRenamed.find(name); renamed != kRenamed.end()) return "sym::" + renamed->second;
  return target.starts_with("_operator.") || target.starts_with("math.") ? "sym::" + name : target;
}

}  // namespace fakecheck
