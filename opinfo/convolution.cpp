// Convolutions, the kernels behind them, and the ops that unfold images into columns.
#include "opinfo/faults.h"
#include "opinfo/layers.h"
#include "opinfo/version.h"

namespace fakecheck::gen {
namespace {

struct Kind {
  int64_t spatial;
  bool transposed = false;
  bool grouped = true;
  bool dilated = true;
  bool may_vanish = false;  ///< the padding may leave a transposed convolution no output
};

struct Convolution {
  Tensor input;
  Tensor weight;
  Tensor output;
  Arg bias;
  Shape kernel;
  Shape stride;
  Shape padding;
  Shape dilation;
  Shape output_padding;
  int64_t groups = 1;
};

void add_dimension(Draw& draw, const Kind& kind, Convolution& call) {
  // oneDNN takes over from kernels larger than 3.
  const int64_t kernel = draw.size(1, kind.spatial == 3 ? 3 : 4);
  const int64_t stride = draw.one_in(3) ? 2 : 1;
  const int64_t dilation = kind.dilated && draw.one_in(4) ? 2 : 1;
  const int64_t reach = dilation * (kernel - 1) + 1;
  const int64_t padding =
      kind.may_vanish && draw.wrong(8) ? (reach + 1) / 2 : draw.between(0, kind.transposed ? (reach - 1) / 2 : 1);
  const int64_t extra = kind.transposed ? draw.between(0, stride - 1) : 0;
  const int64_t size = draw.size(1, 4) + (kind.transposed ? 0 : std::max<int64_t>(reach - 2 * padding - 1, 0));
  call.kernel.push_back(kernel);
  call.stride.push_back(stride);
  call.dilation.push_back(dilation);
  call.padding.push_back(padding);
  call.output_padding.push_back(extra);
  call.input.sizes.push_back(size);
  call.weight.sizes.push_back(kernel);
  call.output.sizes.push_back(kind.transposed ? (size - 1) * stride - 2 * padding + reach + extra
                                              : (size + 2 * padding - reach) / stride + 1);
}

Convolution convolution(Draw& draw, const Kind& kind) {
  const int64_t groups = kind.grouped && draw.one_in(3) ? draw.groups(2, 3) : 1;
  // The batch decides the back end too: the slow kernels get one small image.
  const int64_t batch = draw.one_in(3) ? 1 : draw.size(0, 3);
  const int64_t in = draw.size(1, 3);
  const int64_t out = draw.size(1, 3);
  Convolution call{draw.sized({batch, in * groups}),
                   draw.sized(kind.transposed ? Shape{in * groups, out} : Shape{out * groups, in}),
                   draw.sized({batch, out * groups}), draw.maybe(draw.sized({out * groups}))};
  call.groups = groups;
  for (int64_t d = 0; d < kind.spatial; ++d) add_dimension(draw, kind, call);
  return call;
}

Args geometry(const Convolution& call, bool transposed) {
  return {call.stride, call.padding, call.dilation, transposed, call.output_padding, call.groups};
}

Kind any_kind(Draw& draw) { return {draw.pick({2, 1, 3, 2}), draw.one_in(3)}; }

Tensor maybe_unbatched(Draw& draw, const Tensor& input) {
  return draw.one_in(5) ? input.with_sizes(slice(input.sizes, 1)) : input;
}

Args general(Draw& draw) {
  Kind kind = any_kind(draw);
  kind.may_vanish = true;
  const Convolution call = convolution(draw, kind);
  return completed(draw, joined({call.input, call.weight, call.bias}, geometry(call, kind.transposed)));
}

Args backward(Draw& draw) {
  const Kind kind = any_kind(draw);
  const Convolution call = convolution(draw, kind);
  const Args tensors{unchecked(call.output), call.input, call.weight, Shape{call.output.size(1)}};
  return joined(joined(tensors, geometry(call, kind.transposed)), {output_mask(draw)});
}

Args double_backward(Draw& draw) {
  const Kind kind = any_kind(draw);
  const Convolution call = convolution(draw, kind);
  const Args tensors{draw.maybe(call.input), draw.maybe(call.weight), call.bias, call.output, call.weight, call.input};
  return joined(joined(tensors, geometry(call, kind.transposed)), {output_mask(draw)});
}

Args padded_by_name(Draw& draw) {
  const bool batched = draw.name_has("_mode");
  const Convolution call = convolution(draw, {batched ? draw.between(1, 3) : named_rank(draw)});
  const bool same = !draw.one_in(3);
  return {batched ? call.input : maybe_unbatched(draw, call.input),
          call.weight,
          call.bias,
          same && !draw.wrong() ? Shape(call.stride.size(), 1) : call.stride,
          same ? "same" : "valid",
          call.dilation,
          call.groups};
}

Args time_batch_channel(Draw& draw) {
  const Tensor weight = draw.sized({draw.size(1, 3), draw.size(1, 3), draw.size(1, 3)});
  const Tensor input = draw.sized({weight.size(0) + draw.between(0, 2), draw.size(1, 3), weight.size(1)});
  const int64_t pad = draw.between(0, 1);
  const Args args{input, weight, draw.sized({weight.size(2)}), pad};
  const int64_t steps = input.size(0) - weight.size(0) + 1 + 2 * pad;
  return draw.name_has("backward") ? joined({draw.sized({steps, input.size(1), weight.size(2)})}, args) : args;
}

Args columns(Draw& draw) {
  const Convolution call = convolution(draw, {.spatial = 2, .grouped = false});
  const Args window{call.kernel, call.dilation, call.padding, call.stride};
  if (draw.name_has("im2col")) return joined({maybe_unbatched(draw, call.input)}, window);
  const Shape sizes{call.input.size(0), call.input.size(1) * numel_of(call.kernel), numel_of(trailing(call.output, 2))};
  return joined({maybe_unbatched(draw, draw.sized(sizes)), trailing(call.input, 2)}, window);
}

/// PyTorch leaves it to cuDNN to compare the sizes, and reads the bias and the addend in the output's dtype.
Args cudnn_convolution(Draw& draw) {
  const Convolution call = convolution(draw, {draw.between(2, 3), draw.name_has("transpose")});
  if (draw.name_has("relu")) {
    const Args addend = draw.has("z") ? Args{call.output.trusted(), draw.maybe(0.5)} : Args{};
    const Arg bias = call.bias.tensor ? call.bias.tensor->trusted() : Arg();
    return joined(joined({call.input.trusted(), call.weight.trusted()}, addend),
                  {bias, call.stride, call.padding, call.dilation, call.groups});
  }
  Args args{unchecked(call.input), unchecked(call.weight), call.padding};
  if (draw.has("output_padding")) args.emplace_back(call.output_padding);
  return joined(args, {call.stride, call.dilation, call.groups, false, draw.flag(), draw.flag()});
}

/// Each channel is a group.
Args depthwise(Draw& draw) {
  const Convolution call = convolution(draw, {.spatial = named_rank(draw), .grouped = false});
  const Tensor weight =
      call.weight.with_size(0, call.input.size(1) * draw.size(1, 2)).with_size(1, draw.wrong() ? 2 : 1);
  return {call.input,  unchecked(weight), call.kernel,  draw.maybe(draw.sized({weight.size(0)})),
          call.stride, call.padding,      call.dilation};
}

bool misfits_kernel(const Sample& sample) {
  const Values* kernel = sample.args.at(2).as<Values>();
  const Shape& weight = tensor_at(sample, 1).sizes;
  return kernel != nullptr && !kernel->empty() && !weight.empty() && kernel->back() != Value(weight.back());
}

}  // namespace

FAKECHECK_OPINFO(convolution) {
  op("convolution _convolution _convolution.deprecated", general);
  op("convolution_backward", backward).trusting("stride padding dilation output_padding");
  op("_convolution_double_backward", double_backward);
  op("conv1d conv2d conv3d", [](Draw& draw) {
    const Convolution call = convolution(draw, {named_rank(draw)});
    return Args{maybe_unbatched(draw, call.input),
                call.weight,
                call.bias,
                call.stride,
                call.padding,
                call.dilation,
                call.groups};
  });
  op("conv1d.padding conv2d.padding conv3d.padding _convolution_mode", padded_by_name).slow_when_huge();
  op("conv_transpose1d conv_transpose2d.input conv_transpose3d.input", [](Draw& draw) {
    const Convolution call = convolution(draw, {named_rank(draw), true});
    return Args{maybe_unbatched(draw, call.input),
                call.weight,
                call.bias,
                call.stride,
                call.padding,
                call.output_padding,
                call.groups,
                call.dilation};
  });
  op("mkldnn_convolution", [](Draw& draw) {
    const Convolution call = convolution(draw, {draw.between(2, 3)});
    return Args{call.input, call.weight, call.bias, call.padding, call.stride, call.dilation, call.groups};
  });
  op("_nnpack_spatial_convolution", [](Draw& draw) {
    const Convolution call = convolution(draw, {.spatial = 2, .grouped = false, .dilated = false});
    const Arg bias = call.bias.tensor ? Arg(unchecked(*call.bias.tensor)) : Arg();
    return Args{unchecked(call.input.with_size(0, draw.size(1, 3))), unchecked(call.weight), bias, call.padding,
                call.stride};
  }).trusting("padding stride");
  op("thnn_conv2d _slow_conv2d_forward slow_conv3d slow_conv3d_forward",
     [](Draw& draw) {
       const Convolution call = convolution(draw, {.spatial = named_rank(draw), .grouped = false, .dilated = false});
       const bool misfits = named_rank(draw) == 2 && draw.wrong();
       return Args{call.input,  unchecked(call.weight.with_size(-1, call.weight.size(-1) * (misfits ? 2 : 1))),
                   call.kernel, call.bias,
                   call.stride, call.padding};
     })
      .trusting("kernel_size padding")
      .undefined_when(kIgnoresOutStrides, writes_expanded);
  op("_slow_conv2d_backward.output_mask _slow_conv2d_backward.grad_input", [](Draw& draw) {
    const Convolution call = convolution(draw, {.spatial = 2, .grouped = false, .dilated = false});
    const Args args{
        unchecked(call.output), unchecked(call.input), unchecked(call.weight), call.kernel, call.stride, call.padding};
    return draw.has("output_mask") ? joined(args, {output_mask(draw)}) : args;
  }).trusting("kernel_size stride padding");
  op("slow_conv_dilated2d slow_conv_dilated3d", [](Draw& draw) {
    const Convolution call = convolution(draw, {.spatial = named_rank(draw), .grouped = false});
    return Args{maybe_unbatched(draw, call.input),
                call.weight,
                call.kernel,
                call.bias,
                call.stride,
                call.padding,
                call.dilation};
  });
  Entry& transposed = op("slow_conv_transpose2d slow_conv_transpose3d",
                         [](Draw& draw) {
                           const Convolution call =
                               convolution(draw, {.spatial = named_rank(draw), .transposed = true, .grouped = false});
                           // Only the 3-d kernel compares the weight with kernel_size.
                           const bool misfits = named_rank(draw) == 3 && draw.wrong();
                           return Args{maybe_unbatched(draw, call.input),
                                       unchecked(call.weight.with_size(-1, call.weight.size(-1) + (misfits ? 1 : 0))),
                                       call.kernel,
                                       call.bias,
                                       call.stride,
                                       call.padding,
                                       call.output_padding,
                                       call.dilation};
                         })
                          .trusting("kernel_size")
                          .undefined_when(kIgnoresOutStrides, writes_expanded);
  if (!torch_since(14))
    transposed.undefined_when("it overruns its buffer if the weight doesn't fit kernel_size", misfits_kernel);
  op("conv_tbc conv_tbc_backward", time_batch_channel).slow_when_huge();
  op("im2col col2im", columns).undefined_when(kIgnoresOutStrides, writes_expanded);
  cuda_op("cudnn_convolution cudnn_convolution_transpose cudnn_convolution_relu cudnn_convolution_add_relu",
          cudnn_convolution)
      .trusting("padding output_padding stride dilation groups out");
  cuda_op("_conv_depthwise2d conv_depthwise3d", depthwise).trusting("stride padding dilation");
  without_samples("convolution_overrideable convolution_backward_overrideable",
                  "only a back end outside LibTorch implements it");
}

}  // namespace fakecheck::gen
