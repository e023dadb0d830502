#include "generators/searches.h"

#include <array>

#include "generators/arguments.h"
#include "generators/faults.h"
#include "generators/histories.h"
#include "generators/sequences.h"

namespace fakecheck::gen {
namespace {

void under_autocast(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  sample.settings.autocast = draw.pick({Dtype::bf16, Dtype::f16});
}

void with_default_dtype(Draw& draw, const Entry& /*entry*/, Sample& sample) {
  sample.settings.default_dtype = draw.pick({Dtype::f64, Dtype::f64, Dtype::f16, Dtype::bf16});
  // The default matters most where the call names no dtype.
  std::erase_if(sample.kwargs, [&](const auto& named) {
    const Parameter* parameter = draw.schema().find(named.first);
    return named.first == "dtype" && parameter->optional && parameter->default_value && draw.flag();
  });
}

void in_inference_mode(Draw& draw, const Entry& entry, Sample& sample) {
  sample.settings.inference_mode = true;
  if (draw.flag()) from_earlier_call(draw, entry, sample);
}

void under_no_grad(Draw& draw, const Entry& entry, Sample& sample) {
  requiring_grad(draw, entry, sample);
  sample.settings.no_grad = true;
}

template <bool Settings::* kSetting, bool kValue>
void with(Draw& /*draw*/, const Entry& /*entry*/, Sample& sample) {
  sample.settings.*kSetting = kValue;
}

void with_symbolic_sizes(Draw& /*draw*/, const Entry& /*entry*/, Sample& sample) {
  constexpr size_t kMostTensors = 32;
  if (sample.tensors.size() > kMostTensors) throw Draw::Rejected("it would have too many symbols");
  sample.symbolic = true;
}

using enum Need;
using enum Reach;

constexpr auto kSearches = std::to_array<Search>({
    {.name = "channels-last", .count = 8, .reach = kImages, .layout = Arrangement::kChannelsLast},
    {.name = "permuted", .count = 4, .reach = kImages, .layout = Arrangement::kPermuted},
    {.name = "sliced", .count = 3, .reach = kImages, .layout = Arrangement::kSliced},
    {.name = "expanded", .count = 3, .reach = kImages, .layout = Arrangement::kExpanded},
    {.name = "novel", .count = 60, .keeps_only_news = true},
    {.name = "bound", .count = 24, .change = with_number_at_bound},
    {.name = "other-shape", .count = 48, .breaks_shape = true},
    {.name = "other-dtype", .count = 16, .change = with_other_dtype},

    {.name = "aligned", .count = 8, .reach = kAligned},
    {.name = "large", .count = 16, .reach = kLarge},
    {.name = "huge", .count = 8, .reach = kHuge},
    {.name = "high-rank", .count = 8, .reach = kHighRank},
    {.name = "wide", .count = 12, .reach = kWide},
    {.name = "extreme", .count = 16, .change = with_extreme_number},

    {.name = "autocast", .count = 8, .change = under_autocast, .need = kDevice},
    {.name = "default-dtype", .count = 8, .change = with_default_dtype},
    {.name = "inference-mode", .count = 4, .change = in_inference_mode},
    {.name = "no-grad", .count = 3, .change = under_no_grad},
    {.name = "deterministic", .count = 4, .change = with<&Settings::deterministic, true>},
    {.name = "no-mkldnn", .count = 6, .change = with<&Settings::mkldnn, false>, .need = kCpu, .reach = kImages},
    {.name = "no-cudnn", .count = 6, .change = with<&Settings::cudnn, false>, .need = kCuda, .reach = kImages},

    {.name = "view", .count = 4, .change = as_views},
    {.name = "requires-grad", .count = 4, .change = requiring_grad},
    {.name = "non-leaf", .count = 4, .change = as_non_leaves},
    {.name = "zero-tensor", .count = 4, .change = with_zero_tensor},
    {.name = "constant", .count = 4, .change = as_constants, .need = kDevice},
    {.name = "converted", .count = 4, .change = as_converted, .need = kDevice},

    {.name = "symbolic", .count = 10, .change = with_symbolic_sizes, .need = kSymbols},
    {.name = "symbolic-large", .count = 3, .change = with_symbolic_sizes, .need = kSymbols, .reach = kWide},
    {.name = "symbolic-argument", .count = 8, .change = with_symbolic_arguments, .need = kSymbols},
    {.name = "unbacked", .count = 12, .change = with_unbacked_sizes, .need = kSymbols},

    {.name = "program", .count = 12, .change = in_a_program},
    {.name = "unit-stride", .count = 16, .change = widening_unit_dimensions, .reach = kUnits},
});

}  // namespace

int64_t Search::count_for(Dtype dtype, int64_t usual) const {
  constexpr int64_t kUsualCount = 20;
  constexpr int64_t kFewer = 8;  // few of these faults turn on the dtype
  const int64_t divisor = kUsualCount * (dtype == Dtype::f32 ? 1 : kFewer);
  return (count * usual + divisor - 1) / divisor;
}

std::span<const Search> searches() { return kSearches; }

}  // namespace fakecheck::gen
