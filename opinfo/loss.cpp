// Losses and distances.
#include <numeric>

#include "opinfo/layers.h"

namespace fakecheck::gen {
namespace {

int64_t reduction(Draw& draw) { return draw.between(0, 2); }

/// The tensors of a loss that compares elements. The rest of its arguments are plausible ones.
Args pointwise(Draw& draw) {
  const Tensor self = draw.tensor({.max_rank = 4});
  const int64_t chosen = reduction(draw);
  Args args;
  for (const Parameter& parameter : draw.schema().parameters) {
    if (parameter.out) break;
    if (parameter.name == "reduction") {
      args.emplace_back(chosen);
    } else if (parameter.name == "grad_output") {
      args.emplace_back(chosen == 0 ? self : draw.sized({}));
    } else if (parameter.type != Parameter::Type::kTensor) {
      args.push_back(plausible(draw, parameter, self));
    } else if (parameter.optional) {
      args.push_back(draw.maybe(draw.sized(draw.broadcastable(self.sizes))));
    } else {
      args.emplace_back(args.empty() || !draw.one_in(4) ? self : draw.sized(draw.broadcastable(self.sizes)));
    }
  }
  return args;
}

/// Scores with the classes in dimension 1, or in the only one.
Tensor scores(Draw& draw) {
  if (draw.name_has("2d")) {
    const Tensor images = batch_of_images(draw, 2);
    return images.with_size(1, std::max<int64_t>(images.size(1), 1));  // the targets need a class
  }
  const bool any_rank = draw.name_has("_nd") || draw.name_has("cross_entropy");
  const Tensor self = draw.tensor({.min_rank = 1, .max_rank = any_rank ? 5 : 2});
  return self.with_size(self.rank() > 1 ? 1 : 0, draw.size(1));
}

Args negative_log_likelihood(Draw& draw) {
  const Tensor self = scores(draw);
  const Tensor target = draw.indices(self.rank() == 1 ? Shape{} : concat({self.size(0)}, slice(self.sizes, 2)), 1);
  const Arg weight = draw.maybe(draw.sized({self.size(self.rank() > 1 ? 1 : 0)}));
  const int64_t chosen = reduction(draw);
  Args args{self, target, weight, chosen, -100};
  if (draw.has("label_smoothing"))
    return {self, draw.one_in(4) ? self : target, weight, chosen, -100, draw.pick({0.0, 0.1})};
  if (!draw.name_has("backward")) return args;
  return joined(joined({draw.sized(chosen == 0 ? target.sizes : Shape{})}, args), {draw.sized({})});
}

Args margin(Draw& draw) {
  const Tensor self = draw.tensor({.max_rank = 2});
  const int64_t chosen = reduction(draw);
  const Shape samples = self.rank() == 2 ? leading(self, 1) : Shape{};
  const bool multilabel = draw.name_has("multilabel");
  Args args{self, draw.indices(multilabel ? self.sizes : samples, 1)};
  if (!multilabel)
    args = joined(args, {draw.between(1, draw.wrong() ? 3 : 2), 1.0, draw.maybe(draw.sized({self.size(-1)}))});
  args.emplace_back(chosen);
  if (!draw.name_has("backward")) return args;
  if (multilabel) args.emplace_back(self);
  return joined({unchecked(draw.sized(chosen == 0 ? samples : Shape{}))}, args);
}

Args ctc(Draw& draw) {
  const Tensor log_probs = draw.sized({draw.size(2), draw.size(1, 3), draw.size(2, 4)});
  const int64_t batch = log_probs.size(1);
  const Shape lengths = draw.ints(batch, 0, 2);
  const Shape steps = draw.ints(batch, 1, log_probs.size(0));
  const Shape sizes =
      draw.flag() ? Shape{std::accumulate(lengths.begin(), lengths.end(), int64_t{0})} : Shape{batch, 2};
  const Tensor targets = draw.sized(sizes).as(draw.one_in(4) ? Dtype::i32 : Dtype::i64);
  const bool as_tensors = draw.schema().find("input_lengths")->type == Parameter::Type::kTensor;
  const auto passed = [&](const Shape& numbers) {
    return as_tensors ? Arg(draw.indices({batch}, 1).holding(numbers).contiguous().trusted()) : Arg(numbers);
  };
  if (!draw.name_has("backward")) {
    const Args args{as_tensors ? unchecked(log_probs) : log_probs, as_tensors ? unchecked(targets) : targets,
                    passed(steps), passed(lengths), 0};
    return draw.has("reduction") ? joined(args, {reduction(draw), draw.flag()}) : args;
  }
  const Tensor each = draw.sized({batch}).trusted();
  const Tensor alpha = draw.sized({batch, log_probs.size(0), 2 * std::ranges::max(lengths) + 1}).trusted();
  return {unchecked(draw.sized({batch})),
          unchecked(log_probs),
          targets.trusted(),
          passed(steps),
          passed(lengths),
          each,
          alpha,
          0};
}

constexpr const char* kOverrunsTargets = "it finds each sample's targets as if their stride were 1";

bool has_strided_targets(const Sample& sample) {
  const TensorSpec& targets = tensor_at(sample, sample.op.find("backward") == std::string::npos ? 1 : 2);
  return targets.sizes.size() == 1 && targets.strides[0] == 0;
}

double order(Draw& draw) { return draw.wrong() ? -1.0 : draw.pick({2.0, 1.0, 0.0, 3.0}); }

Args cdist(Draw& draw) {
  const Shape batch = draw.shape({.max_rank = 2, .max_size = 3});
  const int64_t columns = draw.size();
  const bool backward = draw.name_has("backward");
  const auto points = [&] {
    return draw.sized(
        concat(backward ? batch : draw.broadcastable(batch), {draw.one_in(12) ? 26 : draw.size(), columns}));
  };
  const Tensor a = points();
  const Tensor b = points();
  if (!draw.has("p")) return {a, b};
  if (!backward) return {a, b, order(draw), draw.maybe(draw.between(0, 2))};
  const Tensor distances = unchecked(draw.sized(concat(batch, {a.size(-2), b.size(-2)})));
  return {distances, unchecked(a), unchecked(b), draw.pick({2.0, 1.0, 0.0}), distances};
}

Args pdist(Draw& draw) {
  const Tensor self = draw.sized({draw.size(), draw.size()});
  if (!draw.name_has("backward")) return {draw.name_has("forward") ? self.contiguous() : self, order(draw)};
  const Tensor distances = unchecked(draw.sized({self.size(0) * (self.size(0) - 1) / 2}).contiguous());
  return {distances, unchecked(self.contiguous()), draw.pick({2.0, 1.0, 0.0}), distances};
}

}  // namespace

FAKECHECK_OPINFO(loss) {
  op("mse_loss mse_loss_backward l1_loss smooth_l1_loss huber_loss huber_loss_backward "
     "soft_margin_loss soft_margin_loss_backward binary_cross_entropy binary_cross_entropy_backward "
     "binary_cross_entropy_with_logits kl_div poisson_nll_loss hinge_embedding_loss margin_ranking_loss "
     "triplet_margin_loss pairwise_distance cosine_similarity",
     pointwise);
  op("smooth_l1_loss_backward", pointwise)
      .undefined_when("it divides by beta rounded to an integer", [](const Sample& sample) {
        return is_integer(tensor_at(sample, 1).dtype) && sample.args[4] != Value(1.0);
      });
  op("cosine_embedding_loss", [](Draw& draw) {
    const Tensor input = draw.tensor({.min_rank = 1, .max_rank = 2});
    return Args{input, input, draw.sized(leading(input, 1)), 0.5, reduction(draw)};
  });
  op("nll_loss nll_loss_forward nll_loss_backward nll_loss2d nll_loss2d_forward nll_loss2d_backward nll_loss_nd "
     "cross_entropy_loss",
     negative_log_likelihood);
  op("multi_margin_loss multi_margin_loss_backward multilabel_margin_loss multilabel_margin_loss_forward "
     "multilabel_margin_loss_backward",
     margin)
      .slow_when_huge();
  op("ctc_loss.IntList ctc_loss.Tensor _ctc_loss _ctc_loss.Tensor", ctc)
      .undefined_when(kOverrunsTargets, has_strided_targets);
  op("_ctc_loss_backward _ctc_loss_backward.Tensor", ctc)
      .trusting("input_lengths target_lengths blank")
      .undefined_when(kOverrunsTargets, has_strided_targets);
  op("cdist _cdist_forward _cdist_backward _euclidean_dist", cdist);
  op("pdist _pdist_forward", pdist);
  op("_pdist_backward", pdist).undefined_when("it assumes that there is a row", [](const Sample& sample) {
    return tensor_at(sample, 1).sizes[0] == 0;
  });
}

}  // namespace fakecheck::gen
