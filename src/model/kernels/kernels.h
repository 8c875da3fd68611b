#pragma once

// model/kernels: CUDA kernels. They take pointers, and each has a plain twin in layers/.

// The CUDA kernels. They take pointers, and bf16 wherever a pointer has no type. Rows begin at multiples of
// 16 bytes. Each returns CUDA's status of its launch, and has a plain twin beside its caller.

#include <cuda_runtime_api.h>

#include <cstdint>

namespace stitch::kernels {

constexpr int kVector = 8;  ///< Elements in one access, of which a row's width is a multiple.

/// A matrix. Null where an operand is optional and absent.
struct Rows {
  void* data = nullptr;
  int64_t stride = 0;
};

constexpr int kMaxNormWidth = 8192;
struct Norm {
  Rows input;
  const void* weight;
  float epsilon;
  float offset;  ///< Is added to the weight.
  int rows;
  int hidden_size;
};
/// sum = input + branch, if there is a branch; output = the norm of that.
cudaError_t add_and_norm(Norm norm, Rows branch, Rows sum, Rows output, cudaStream_t stream);
/// result = the input's gradient + residual, if there is one.
cudaError_t norm_backward(Norm norm, Rows gradient, Rows residual, Rows result, cudaStream_t stream);

/// `input` has `width` gates, and then `width` values.
cudaError_t swiglu(Rows input, Rows output, int rows, int width, cudaStream_t stream);
cudaError_t swiglu_backward(Rows input, Rows gradient, Rows result, int rows, int width, cudaStream_t stream);

constexpr int kRankStep = 32;
constexpr int kMaxLoraParts = 4;
/// Adds, to some of a matrix's columns, `rank` others times the transpose of `up`.
struct LoraPart {
  const void* up;  ///< [columns, rank]
  int first_column;
  int columns;
  int first_low_column;
  int rank;  ///< A multiple of kRankStep.
};
cudaError_t add_lora(Rows matrix, int rows, const LoraPart* parts, int count, cudaStream_t stream);

constexpr int kPageTokens = 64;
/// Queries, keys and values side by side, and what turns them into attention's operands.
struct Heads {
  Rows projected;
  const void* query_weight;  ///< Null without norms.
  const void* key_weight;
  float epsilon;
  float offset;          ///< Is added to the weights.
  const float* cosines;  ///< [tokens, pairs]
  const float* sines;
  int pairs;  ///< Of the channels that turn; a multiple of kVector.
  int tokens;
  int heads;
  int kv_heads;
  int head_dim;  ///< 16, 32, 64, 128 or 256.
};
/// Where keys and values go. A token's slot is its page times kPageTokens, plus its place there.
struct KvPlaces {
  void* keys;
  void* values;
  const int* slots;  ///< Null: the token's own index.
  int64_t page_stride;
  int64_t head_stride;
  int64_t token_stride;
};
cudaError_t split_heads(Heads heads, void* queries, KvPlaces places, cudaStream_t stream);
/// Dense gradients. Those of the queries may come as two terms.
struct HeadGradients {
  const void* queries;
  const void* more_queries;
  const void* keys;
  const void* values;
};
cudaError_t split_heads_backward(Heads heads, HeadGradients gradients, Rows result, cudaStream_t stream);

/// first += share * (second - first), with a share for each of `count` dense runs of `head_dim`.
cudaError_t blend(void* first, const void* second, const float* shares, int64_t count, int head_dim,
                  cudaStream_t stream);

constexpr int kMaxTaskQueries = 64;
/// Neighbouring rows attend to a stretch of one list of pages, which is read once for all of them.
struct AttentionTask {
  int first_row;
  int rows;        ///< Times the heads that share a key, at most kMaxTaskQueries.
  int first_page;  ///< Where the stretch begins in the table of pages.
  int start;       ///< In tokens of the list; a multiple of kPageTokens.
  int end;
  int own;   ///< 1 if the list is one row's own, and so ends at that row's length.
  int part;  ///< Which of each row's partial results this gives.
};
struct PagedAttention {
  const void* queries;  ///< [rows, heads, head_dim]
  const void* cache;    ///< [pages, kv heads, 2, kPageTokens, head_dim]
  const int* task_count;
  const AttentionTask* tasks;
  const int* pages;
  const int* lengths;      ///< Of each row's own list.
  const int* first_parts;  ///< [rows + 1]
  float* part_outputs;     ///< [parts, heads, head_dim]
  float* part_logs;        ///< [parts, heads]
  int* counter;            ///< 0 before and after.
  void* output;
  int rows;
  int heads;
  int kv_heads;
  int head_dim;  ///< 16, 32, 64 or 128; on Hopper, whose shared memory holds its pages, also 256.
};
cudaError_t paged_attention(PagedAttention attention, cudaStream_t stream);

/// One token of the gated delta rule for each row. All is dense and float32.
struct DeltaStep {
  const float* queries;  ///< [rows, heads, key_dim]
  const float* keys;
  const float* values;      ///< [rows, heads, value_dim]
  const float* betas;       ///< [rows, heads]
  const float* log_decays;  ///< [rows, heads]
  const int64_t* places;    ///< Of each row's state.
  float* states;            ///< [places, heads, key_dim, value_dim], updated where they lie.
  float* outputs;           ///< [rows, heads, value_dim]
  int rows;
  int heads;
  int key_dim;  ///< 16 or 128.
  int value_dim;
};
cudaError_t delta_step(DeltaStep step, cudaStream_t stream);

constexpr int kMaxDeltaWidth = 128;
/// Runs of tokens that lie end to end.
struct DeltaRuns {
  const int64_t* bounds;  ///< Each run's first token, and then the number of tokens.
  const float* betas;     ///< [tokens, heads]
  const float* decays;
  int count;
  int heads;
};
/// The gated delta rule over whole runs. All is dense and float32, and heads have kMaxDeltaWidth channels.
struct DeltaScan {
  DeltaRuns runs;
  const float* queries;  ///< [tokens, heads, channels]
  const float* keys;
  const float* values;
  const float* start;  ///< [runs, heads, key channels, value channels]
  float* outputs;
  float* errors;  ///< Each value, less what the state recalls for its key.
  float* end;
};
cudaError_t delta_scan(DeltaScan scan, cudaStream_t stream);
struct DeltaScanGradients {
  const float* outputs;
  const float* end;
  float* queries;
  float* keys;
  float* changes;  ///< Which are the errors times the betas.
  float* start;
};
cudaError_t delta_scan_backward(DeltaScan scan, DeltaScanGradients gradients, cudaStream_t stream);

/// From Gated DeltaNet's projection of each row, to what the rule takes. Rows may begin anywhere.
struct DeltaOperands {
  Rows projected;    ///< Queries, keys, values, gates, betas and steps.
  const void* taps;  ///< [channels, tap_count]
  const float* log_rates;
  const float* step_biases;
  const int64_t* places;  ///< The row of `tails` at which each row's tail begins.
  Rows tails;             ///< A tail is dense, and [tap_count - 1, channels].
  bool moves_tails;       ///< Whether each then takes in its row's token.
  float* queries;
  float* keys;
  float* values;
  float* betas;
  float* log_decays;
  float epsilon;  ///< Is added to the square of a query's or key's length.
  int rows;
  int key_heads;
  int value_heads;
  int key_dim;  ///< At most kMaxDeltaWidth.
  int value_dim;
  int tap_count;
};
cudaError_t delta_operands(DeltaOperands operands, cudaStream_t stream);
/// Here the operands' arrays hold their gradients. It writes that of each row's convolution into the row of
/// `convolved` that `places` names, and those of its betas and steps into `projected`.
cudaError_t delta_operands_backward(DeltaOperands operands, float* convolved, Rows projected,
                                    cudaStream_t stream);

/// The RMS norm of each head, times the SiLU of its gates, whose rows may begin anywhere.
struct GatedNorm {
  const float* input;  ///< [rows, heads, width]
  Rows gates;
  const float* weight;  ///< [width]
  float epsilon;
  int rows;
  int heads;
  int width;
};
cudaError_t gated_norm(GatedNorm norm, void* output, cudaStream_t stream);
cudaError_t gated_norm_backward(GatedNorm norm, Rows gradient, float* of_input, Rows of_gates,
                                cudaStream_t stream);

/// Dense, and of any width.
struct Logits {
  void* data;
  int rows;
  int vocabulary;
  float temperature;
};
/// With `differentiate`, each logit is replaced by the derivative of the target's log-probability.
cudaError_t score_logits(Logits logits, const int64_t* targets, float* logprobs, float* entropies,
                         bool differentiate, cudaStream_t stream);

constexpr int kMaxTopK = 64;
struct Draw {
  const float* uniforms;
  const int* forced;  ///< Negative where the draw decides.
  int top_k;
  float top_p;
  int* tokens;
  float* logprobs;
};
cudaError_t draw(Logits logits, Draw draw, cudaStream_t stream);

constexpr int kPartialSums = 8192;
/// Fills `sums` with that many, in a fixed order.
cudaError_t sum_squares(const float* values, int64_t count, double* sums, cudaStream_t stream);
struct AdamStep {
  float gradient_scale;
  float mean_share;    ///< 1 - beta1
  float square_share;  ///< 1 - beta2
  float decay;         ///< The factor on the weights.
  float step;          ///< The learning rate over the mean's correction.
  float square_correction;
  float epsilon;
};
/// It also clears the gradient.
cudaError_t adamw(float* parameters, float* gradient, float* mean, float* square, int64_t count,
                  AdamStep step, cudaStream_t stream);

}  // namespace stitch::kernels
