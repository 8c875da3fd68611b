"""Uses the breadth of PyTorch's C++ interface, and asserts that it behaves as the Python one does."""

import torch
import torch.nn.functional as F
from torch.utils.cpp_extension import load_inline

KERNEL = """
template <typename T>
ON_DEVICE void rectify(const T* x, T* y, int64_t n) {
  for (int64_t i = FIRST; i < n; i += STEP) y[i] = x[i] > T(0) ? T(x[i] * 2 - x[i]) : T(0);
}
ON_DEVICE void add_rows(torch::PackedTensorAccessor32<float, 2> x, float* y) {
  for (int i = FIRST; i < x.size(0); i += STEP) y[i] = x[i][0] + x[i][1];
}
torch::Tensor own_relu(torch::Tensor x) {
  TORCH_CHECK(x.is_contiguous(), "not contiguous: ", x.sizes(), ' ', x.scalar_type(), " ", x.dtype(), 1.5);
  ENTER(x);
  auto y = torch::empty_like(x);
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "own_relu", [&] {
    LAUNCH(rectify<scalar_t>)(x.data_ptr<scalar_t>(), y.data_ptr<scalar_t>(), x.numel());
  });
  return y;
}
torch::Tensor row_sums(const torch::Tensor& x) {
  auto y = torch::empty({x.size(0)}, x.options());
  LAUNCH(add_rows)(x.packed_accessor32<float, 2>(), y.data_ptr<float>());
  return y;
}
"""
CPU = """
#define ON_DEVICE
#define FIRST 0
#define STEP 1
#define ENTER(x) at::DeviceGuard guard(x.device())
#define LAUNCH(kernel) kernel
"""
CUDA = """
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>
#define ON_DEVICE __global__
#define FIRST threadIdx.x
#define STEP blockDim.x
#define ENTER(x) at::cuda::OptionalCUDAGuard guard(device_of(x)); C10_CUDA_KERNEL_LAUNCH_CHECK()
#define LAUNCH(kernel) kernel<<<1, 8 * at::cuda::warp_size(), 0, at::cuda::getCurrentCUDAStream()>>>
"""
# Each is an expression of x, a 4 by 4 matrix, or of the image made from it: in C++, then in Python.
METHODS = """abs() ceil() cos() erf() exp() floor() log() log1p() neg() reciprocal() relu() rsqrt() sigmoid()
sin() sqrt() square() tanh() clone().exp_() add(x) add(2) sub(x) sub(2) mul(x) mul(2.5) div(x) div(2)
clone().add_(x) clone().sub_(1) clone().mul_(x) clone().div_(2) clamp(0.3,0.6) clone().clamp_(0.5)
clamp_min(0.5) clamp_max(0.5) pow(2) pow(x) maximum(x.t()) minimum(x.t()) matmul(x) mm(x) addmm(x,x)
unsqueeze(0).bmm(x.unsqueeze(0)) sum() sum(1) mean() mean(0) max() min() max(x.t()) min(x.t()) amax(1) amin(1)
argmax(1) argmin() logsumexp(1) cumsum(1) cumprod(0) softmax(1) log_softmax(0) detach() transpose(0,1)
flatten() unsqueeze(1).squeeze() unsqueeze(1).squeeze(1) select(1,2) narrow(0,1,2) tril() triu(1) view(16)
reshape(16) flip(0) view_as(x) reshape_as(x) expand_as(x) type_as(x) new_zeros(3) clone().zero_()
clone().fill_(3) clone().copy_(x.t()) t().contiguous() index_select(0,x.argmax(1)) cpu()"""
FUNCTIONS = """gelu(x) silu(x) mish(x) hardswish(x) hardsigmoid(x) leaky_relu(-x) hardtanh(x*3) softplus(x)
linear(x,x) group_norm(x,2) conv2d(image,image) conv_transpose2d(image,image) max_pool2d(image,2)
avg_pool2d(image,2) conv1d(image[0],image[0]) conv_transpose1d(x,x.unsqueeze(2))
conv_transpose3d(image,image.unsqueeze(0))"""
EXPRESSIONS = {
    **{f"x.{call}": f"x.{call}" for call in METHODS.split()},
    **{f"torch::{call}": f"F.{call}" for call in FUNCTIONS.split()},
    "(1 - x) / 2 + x * x[1]": "(1 - x) / 2 + x * x[1]",
    "x.var({0, 1}, false, true)": "x.var((0, 1), False, True)",
    "x.slice(1, 1, c10::nullopt, 2).permute({1, 0})": "x[:, 1::2].T",
    "x.repeat({2, 1}).expand({2, 8, 4})": "x.repeat(2, 1).expand(2, 8, 4)",
    "x.to(torch::kFloat64)": "x.double()",
    "torch::adaptive_avg_pool2d(image, {2, 2})": "F.adaptive_avg_pool2d(image, 2)",
    "x.to(torch::kBool)": "x.bool()",
    "x.index({1}) + x.index({-1, x.size(1) - 2})": "x[1] + x[-1, 2]",
    "x.clone().index_put_({2}, 0.5f)": "x.index_fill(0, torch.tensor([2], device=x.device), 0.5)",
    "std::get<1>(x.max(1))": "x.max(1)[1]",
    "torch::cat({x, x}, 1)": "torch.cat([x, x], 1)",
    "torch::stack({x, x})": "torch.stack([x, x])",
    "torch::layer_norm(x, {4}, x[0], x[1])": "F.layer_norm(x, [4], x[0], x[1])",
    "torch::batch_norm(x, {}, {}, x[0], x[1], false, 0.1, 1e-5, false)": "F.batch_norm(x, x[0], x[1])",
    "torch::zeros({2, 3}, x.options().dtype(torch::kInt32))": "x.new_zeros(2, 3).int()",
    "at::full(x.sizes(), x[0][0].item<float>(), x.device())": "torch.full_like(x, x[0, 0].item())",
    "torch::ones_like(x) + torch::zeros_like(x) + torch::full_like(x, 2)": "torch.full_like(x, 3)",
    "torch::arange(1, 4) + torch::arange(3) + torch::ones({3}, torch::kLong)": "torch.tensor([2, 4, 6])",
}
BINDING = """
torch::Tensor own_relu(torch::Tensor x);
torch::Tensor row_sums(const torch::Tensor& x);
std::vector<at::Tensor> expressions(at::Tensor x, at::Tensor image) { return {EXPRESSIONS}; }
std::tuple<int, double, std::string> summary(std::vector<int> list, c10::optional<at::Tensor> x, float f,
                                             const std::string& text) {
  return {list.back(), x.has_value() ? x->numel() * f : f, text + "!"};
}
PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {
  m.def("own_relu", torch::wrap_pybind_function(own_relu), "own_relu");
  m.def("row_sums", &row_sums);
  m.def("expressions", &expressions);
  m.def("summary", &summary, py::arg("list"), py::arg("x") = py::none(), py::arg("f") = 0.5,
        py::arg("text") = std::string("a"));
  m.def("kind", [](double) { return 1; });
  m.def("kind", [](int64_t) { return 2; });
  m.def("rank", [](at::IntArrayRef shape) { return shape.size(); });
  m.def("undefined", [] { return at::Tensor(); });
  m.def("same", [](at::Tensor x) { return x; });
  m.def("throws", [] { throw std::invalid_argument("plain"); });
  m.def("limits", [] {
    return std::vector<float>{std::numeric_limits<at::Half>::lowest(), std::numeric_limits<at::Half>::min(),
                              std::numeric_limits<at::BFloat16>::max(), at::BFloat16(1.01171875f)};
  });
}
""".replace("EXPRESSIONS", ", ".join(EXPRESSIONS))

device = "cuda" if torch.cuda.is_available() else "cpu"
sources = [BINDING, CUDA + KERNEL] if device == "cuda" else [CPU + KERNEL + BINDING]
own = load_inline("own", *sources)


def raises(kind, text, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind.__name__}")


def check_binding(x):
    assert own.summary([1, 2]) == (2, 0.5, "a!")
    assert own.summary((3,), x, text="b", f=2) == (3, 32, "b!")
    assert (own.kind(1.0), own.kind(1), own.rank(x.shape), own.undefined()) == (1, 2, 2, None)
    assert own.same(x) is x
    half, bfloat = torch.finfo(torch.half), torch.finfo(torch.bfloat16)
    assert own.limits() == [half.min, half.tiny, bfloat.max, 1.015625]
    for arguments in ([[1.5]], [[1 << 40]], [[1], 2], []):
        raises(TypeError, "incompatible function arguments", own.summary, *arguments)
    raises(TypeError, "incompatible function arguments", own.summary, [1], unknown=1)
    raises(TypeError, "(arg0: torch.Tensor) -> torch.Tensor", own.own_relu, None)
    raises(ValueError, "plain", own.throws)


def check_tensors(x):
    for dtype in (torch.half, torch.bfloat16, torch.float, torch.double):
        signed = (x - 0.5).to(dtype)
        torch.testing.assert_close(own.own_relu(signed), signed.relu(), rtol=0, atol=0)
    torch.testing.assert_close(own.row_sums(x.T), x[0] + x[1])
    raises(RuntimeError, "not contiguous: [4, 4] Float float1.5", own.own_relu, x.T)
    raises(NotImplementedError, "\"own_relu\" not implemented for 'Long'", own.own_relu, x.long())
    raises(RuntimeError, "expected scalar type Float but found Double", own.row_sums, x.double())
    raises(IndexError, "no dimensions", own.row_sums, x[0, 0])
    names = {"x": x, "image": x.view(1, 1, 4, 4), "torch": torch, "F": F}
    for actual, text in zip(own.expressions(x, names["image"]), EXPRESSIONS.values(), strict=True):
        torch.testing.assert_close(actual, eval(text, names), msg=text)
    references = x._use_count()
    own.expressions(x, x.clone().view(1, 1, 4, 4))
    assert x._use_count() == references


class ModelNew(torch.nn.Module):
    checked = False

    def forward(self, x):
        if not self.checked:
            self.checked = True
            matrix = torch.rand(4, 4, device=device) + 0.01
            check_binding(matrix)
            check_tensors(matrix)
        return own.own_relu(x)
