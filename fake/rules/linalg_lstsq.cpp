// The least-squares solver, whose results depend on its driver and on its `out=` tensors.
#include "fake/rules/support/lapack.h"

namespace fakecheck::fake {
namespace {

using namespace lapack;

/// The results of `lstsq`, at these positions. Those that the driver doesn't compute are undefined.
using LstsqResults = std::array<Tensor, 4>;
constexpr size_t kSolution = 0;
constexpr size_t kResiduals = 1;
constexpr size_t kRank = 2;
constexpr size_t kSingularValues = 3;

/// Whether the kernel writes straight to the `out=` tensors, which it does only if it can to all of them. `buffer`
/// holds the solution. The residuals don't count: they are a sum, which takes any strides.
bool lstsq_writes_directly(const Out& out, const Tensor& buffer, const LstsqResults& results, bool has_one_matrix) {
  // For one matrix `b` the kernel expects sizes that lack the columns, which no solution has.
  const bool has_unexpected_sizes = has_one_matrix && out && !is_empty(*out);
  if (!writes_directly(*out, buffer) || has_unexpected_sizes) return false;
  const auto is_direct = [&](size_t i) { return !results.at(i).defined() || writes_directly(out[i], results.at(i)); };
  return is_direct(kRank) && is_direct(kSingularValues);
}

/// Fits `results` to the `out=` tensors. A kernel that writes those directly leaves the unused ones alone.
auto lstsq_returns(const Out& out, LstsqResults results, bool direct, bool residuals_depend_on_data) {
  const Tensor& solution = results[kSolution];
  Tensor& residuals = results[kResiduals];
  const std::array dtypes{solution.scalar_type(), real_dtype(solution), at::kLong, real_dtype(solution)};

  for (size_t i = 0; out && i < results.size(); ++i) {
    require(c10::canCast(dtypes.at(i), out[i].scalar_type()), "{} can't hold a result of dtype {}", out[i],
            dtypes.at(i));
  }
  for (size_t i = 0; i < results.size(); ++i) {
    if (direct && i == kResiduals) continue;
    if (results.at(i).defined()) require_copyable_out(out[i], results.at(i).sym_sizes());
  }
  const bool sums_in_place = direct && out && residuals.defined();
  if (sums_in_place) require_dtype(out[kResiduals], dtypes[kResiduals], "residuals");

  // Residuals that already have their sizes keep them whether they are computed or left alone.
  if (residuals_depend_on_data && !(sums_in_place && same_sizes(out[kResiduals].sym_sizes(), residuals.sym_sizes()))) {
    // Without them the result is an empty vector or stays as it was, so even its rank may depend on data.
    if (residuals.dim() > 1 || (sums_in_place && !is_empty(out[kResiduals]))) refuse_dynamic_shape();
    residuals = dense({data_dependent_size(0, residuals.sym_size(0))}, dtypes[kResiduals]);
  }

  for (const size_t i : {kResiduals, kRank, kSingularValues}) {
    if (results.at(i).defined()) continue;
    const bool is_left_alone = direct && out;
    if (is_left_alone && i != kResiduals) require_dtype(out[i], dtypes.at(i), "an unused result");
    if (!is_left_alone || torch_since(16)) results.at(i) = dense({0}, dtypes.at(i));
  }
  for (const size_t i : {kRank, kSingularValues}) {
    if (direct && results.at(i).defined()) written_directly(out[i], results.at(i));
  }
  const Tensor returned = direct ? written_directly(*out, solution) : row_major_like(solution);
  return std::tuple{returned, residuals, results[kRank], results[kSingularValues]};
}

// Mirrors linalg_lstsq (BatchLinearAlgebra.cpp).
auto lstsq(const Out& out, const Tensor& a, const Tensor& b, std::optional<double> rcond,
           std::optional<std::string_view> given_driver) {
  require_matrices(a);
  require_rank(b, std::max<int64_t>(a.dim() - 1, 1), a.dim(), "b");
  require_same_dtype(a, b);
  const SymInt rows = a.sym_size(-2);
  const SymInt columns = a.sym_size(-1);
  const bool vectors = holds_vectors(a, b);
  const Sizes b_sizes = vectors ? concat(b.sym_sizes(), {1}) : sizes_of(b);
  const SymInt& b_columns = b_sizes.back();
  require(b_sizes[b_sizes.size() - 2] == rows, "incompatible shapes of A {} and B {}", a, b);

  const std::string_view driver = given_driver.value_or(on_cpu() ? "gelsy" : "gels");
  const bool by_svd = driver == "gelsd" || driver == "gelss";
  require(by_svd || driver == "gels" || driver == "gelsy",
          "expected driver to be gels, gelsy, gelsd or gelss, but got '{}'", driver);
  require(driver == "gels" || !on_cuda(), "the only driver on CUDA is gels, but got '{}'", driver);
  // From 2.16 on LAPACK isn't called for an empty matrix, and only the default `rcond` then needs its dtypes.
  if (!torch_since(16) || (rows != 0 && columns != 0)) require_kernel(a.scalar_type());
  if (!rcond) require_lapack(a);

  // A `b` of fewer dimensions is broadcast as vectors, even where it is then taken for matrices.
  const Sizes batch = broadcast_sizes(batch_of(a), leading(b, b.dim() < a.dim() ? 1 : 2));
  require(expands_to(b_sizes, concat(batch, {rows, b_columns})), "the batches of {} and {} don't broadcast", a, b);
  // With such an rcond, gelss takes every singular value for 0.
  const bool lacks_rank = driver == "gelss" && rcond >= 1 && !is_empty(a);
  const bool has_residuals = driver != "gelsy" && !lacks_rank && rows > columns;
  if (has_residuals && columns == 0) require_kernel(a.scalar_type(), "residuals");

  // The solution is the first rows of a buffer that also held `b`.
  const SymInt buffer_rows = rows.max(columns);
  const Tensor buffer = vectors ? dense(concat(batch, buffer_rows), a.scalar_type())
                                : column_major(concat(batch, {buffer_rows, b_columns}), a.scalar_type());
  const int64_t row_dim = std::ssize(batch);
  const Sizes sizes = with_size(buffer.sym_sizes(), row_dim, columns);
  LstsqResults results;
  results[kSolution] = view_of(buffer, sizes, buffer.sym_strides(), /*offset=*/0);
  if (has_residuals) results[kResiduals] = dense(concat(batch, b_columns), real_dtype(a));
  if (driver != "gels") results[kRank] = dense(batch_of(a), at::kLong);
  if (by_svd) results[kSingularValues] = per_diagonal_element(a, real_dtype(a));

  const bool direct = lstsq_writes_directly(out, buffer, results, /*has_one_matrix=*/!vectors && b.dim() == 2);
  if (direct && out && out->is_alias_of(b) && same_sizes(out->sym_sizes(), buffer.sym_sizes())) {
    require_no_overlap(out->narrow_symint(row_dim, 0, rows), b, Overlap::kPartial);
  }
  // The SVD drivers give residuals only if `a` has full rank, which depends on data.
  const bool residuals_depend_on_data = has_residuals && by_svd && !is_empty(a);
  return lstsq_returns(out, std::move(results), direct, residuals_depend_on_data);
}

}  // namespace

FAKECHECK_RULES(linalg_lstsq) { rule("linalg_lstsq", lstsq).writes({Cast::kSafe, Resize::kAsResult}); }

}  // namespace fakecheck::fake
