// The operators that are both methods and functions. No include guard: it is read once for each form, with
// STITCH_OPERATOR(name, schema, (parameters), (arguments)) and STITCH_IN_PLACE defined. Each parameter and
// argument comes after a comma, and the tensor itself is implied.

// clang-format off
#define STITCH_UNARY(name) STITCH_OPERATOR(name, #name, (), ()) STITCH_IN_PLACE(name##_, #name "_", (), ())
STITCH_UNARY(abs) STITCH_UNARY(ceil) STITCH_UNARY(cos) STITCH_UNARY(erf) STITCH_UNARY(exp) STITCH_UNARY(floor)
STITCH_UNARY(log) STITCH_UNARY(log1p) STITCH_UNARY(neg) STITCH_UNARY(reciprocal) STITCH_UNARY(relu)
STITCH_UNARY(rsqrt) STITCH_UNARY(sigmoid) STITCH_UNARY(sin) STITCH_UNARY(sqrt) STITCH_UNARY(square)
STITCH_UNARY(tanh)
#undef STITCH_UNARY

#define STITCH_BOTH(name, overload, parameters, arguments)  \
  STITCH_OPERATOR(name, #name overload, parameters, arguments) \
  STITCH_IN_PLACE(name##_, #name "_" overload, parameters, arguments)
STITCH_BOTH(add, ".Tensor", (, const Tensor& other, const Scalar& alpha = 1), (, other, alpha))
STITCH_BOTH(add, ".Scalar", (, const Scalar& other, const Scalar& alpha = 1), (, other, alpha))
STITCH_BOTH(sub, ".Tensor", (, const Tensor& other, const Scalar& alpha = 1), (, other, alpha))
STITCH_BOTH(sub, ".Scalar", (, const Scalar& other, const Scalar& alpha = 1), (, other, alpha))
STITCH_BOTH(mul, ".Tensor", (, const Tensor& other), (, other))
STITCH_BOTH(mul, ".Scalar", (, const Scalar& other), (, other))
STITCH_BOTH(div, ".Tensor", (, const Tensor& other), (, other))
STITCH_BOTH(div, ".Scalar", (, const Scalar& other), (, other))
STITCH_BOTH(clamp, "", (, const MaybeScalar& low, const MaybeScalar& high = {}), (, low.argument_, high.argument_))
STITCH_BOTH(clamp_min, "", (, const Scalar& low), (, low))
STITCH_BOTH(clamp_max, "", (, const Scalar& high), (, high))
#undef STITCH_BOTH

STITCH_OPERATOR(pow, "pow.Tensor_Scalar", (, const Scalar& exponent), (, exponent))
STITCH_OPERATOR(pow, "pow.Tensor_Tensor", (, const Tensor& exponent), (, exponent))
STITCH_OPERATOR(maximum, "maximum", (, const Tensor& other), (, other))
STITCH_OPERATOR(minimum, "minimum", (, const Tensor& other), (, other))
STITCH_OPERATOR(matmul, "matmul", (, const Tensor& other), (, other))
STITCH_OPERATOR(mm, "mm", (, const Tensor& other), (, other))
STITCH_OPERATOR(bmm, "bmm", (, const Tensor& other), (, other))
STITCH_OPERATOR(addmm, "addmm", (, const Tensor& a, const Tensor& b, const Scalar& beta = 1, const Scalar& alpha = 1),
                (, a, b, beta, alpha))

STITCH_OPERATOR(sum, "sum", (, MaybeType type = {}), (, type.argument_))
STITCH_OPERATOR(sum, "sum.dim_IntList", (, IntArrayRef dims, bool keep = false, MaybeType type = {}),
                (, dims, keep, type.argument_))
STITCH_OPERATOR(mean, "mean", (, MaybeType type = {}), (, type.argument_))
STITCH_OPERATOR(mean, "mean.dim", (, IntArrayRef dims, bool keep = false, MaybeType type = {}),
                (, dims, keep, type.argument_))
STITCH_OPERATOR(var, "var", (, bool unbiased), (, unbiased))
STITCH_OPERATOR(var, "var.dim", (, IntArrayRef dims, bool unbiased, bool keep = false), (, dims, unbiased, keep))
STITCH_OPERATOR(max, "max", (), ())
STITCH_OPERATOR(min, "min", (), ())
STITCH_OPERATOR(max, "max.other", (, const Tensor& other), (, other))
STITCH_OPERATOR(min, "min.other", (, const Tensor& other), (, other))
STITCH_OPERATOR(amax, "amax", (, IntArrayRef dims = {}, bool keep = false), (, dims, keep))
STITCH_OPERATOR(amin, "amin", (, IntArrayRef dims = {}, bool keep = false), (, dims, keep))
STITCH_OPERATOR(argmax, "argmax", (, MaybeInt dim = {}, bool keep = false), (, dim.argument_, keep))
STITCH_OPERATOR(argmin, "argmin", (, MaybeInt dim = {}, bool keep = false), (, dim.argument_, keep))
STITCH_OPERATOR(logsumexp, "logsumexp", (, IntArrayRef dims, bool keep = false), (, dims, keep))
STITCH_OPERATOR(cumsum, "cumsum", (, int64_t dim, MaybeType type = {}), (, dim, type.argument_))
STITCH_OPERATOR(cumprod, "cumprod", (, int64_t dim, MaybeType type = {}), (, dim, type.argument_))
STITCH_OPERATOR(softmax, "softmax.int", (, int64_t dim, MaybeType type = {}), (, dim, type.argument_))
STITCH_OPERATOR(log_softmax, "log_softmax.int", (, int64_t dim, MaybeType type = {}), (, dim, type.argument_))

STITCH_OPERATOR(clone, "clone", (, MaybeFormat format = {}), (, format.argument_))
STITCH_OPERATOR(detach, "detach", (), ())
STITCH_OPERATOR(t, "t", (), ())
STITCH_OPERATOR(reshape, "reshape", (, IntArrayRef shape), (, shape))
STITCH_OPERATOR(permute, "permute", (, IntArrayRef dims), (, dims))
STITCH_OPERATOR(flip, "flip", (, IntArrayRef dims), (, dims))
STITCH_OPERATOR(transpose, "transpose.int", (, int64_t a, int64_t b), (, a, b))
STITCH_OPERATOR(flatten, "flatten.using_ints", (, int64_t first = 0, int64_t last = -1), (, first, last))
STITCH_OPERATOR(squeeze, "squeeze", (), ())
STITCH_OPERATOR(squeeze, "squeeze.dim", (, int64_t dim), (, dim))
STITCH_OPERATOR(unsqueeze, "unsqueeze", (, int64_t dim), (, dim))
STITCH_OPERATOR(select, "select.int", (, int64_t dim, int64_t index), (, dim, index))
STITCH_OPERATOR(narrow, "narrow", (, int64_t dim, int64_t start, int64_t length), (, dim, start, length))
STITCH_OPERATOR(slice, "slice.Tensor", (, int64_t dim = 0, MaybeInt start = {}, MaybeInt end = {}, int64_t step = 1),
                (, dim, start.argument_, end.argument_, step))
STITCH_OPERATOR(index_select, "index_select", (, int64_t dim, const Tensor& index), (, dim, index))
STITCH_OPERATOR(tril, "tril", (, int64_t diagonal = 0), (, diagonal))
STITCH_OPERATOR(triu, "triu", (, int64_t diagonal = 0), (, diagonal))
    // clang-format on
