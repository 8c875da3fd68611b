#pragma once

// model/kernels: the CUDA kernels. They take pointers, and bf16 wherever a pointer has no type. Rows begin at
// multiples of 16 bytes. Each returns CUDA's status of its launch, and has a plain twin beside its caller.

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
/// The tasks that a multiprocessor works on at once: as many as its shared memory holds.
constexpr int attention_blocks(int head_dim) { return head_dim > 128 ? 1 : 2; }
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

constexpr int kMaxExperts = 512;
constexpr int kMaxChosenExperts = 32;
/// Fills in each token's negative routes with the likeliest experts, and gives each route its share.
struct ExpertChoice {
  Rows logits;  ///< Rows may begin anywhere.
  int16_t* routes;
  int64_t routes_stride;
  int16_t* dense_routes;  ///< Gets a copy.
  float* shares;          ///< [tokens, chosen]
  int tokens;
  int experts;
  int chosen;
  bool normalised;  ///< Whether a token's shares sum to 1.
};
cudaError_t choose_experts(ExpertChoice choice, cudaStream_t stream);
/// A row for each route, sorted by expert and then by token.
struct SortedRoutes {
  const int16_t* routes;  ///< [tokens, chosen]
  int* order;             ///< Each row's route.
  int* places;            ///< Each route's row.
  int* ends;              ///< Of each expert's rows.
  int tokens;
  int experts;
  int chosen;
};
cudaError_t sort_routes(SortedRoutes sorted, cudaStream_t stream);
/// Sums each token's dense rows.
cudaError_t collect_routes(SortedRoutes sorted, const void* rows, void* sums, int width, cudaStream_t stream);

constexpr int kExpertStep = 32;
/// Each sorted row times the transpose of its expert's weights. With `shares`, the input has a row for each
/// token, the weights have gates and then values, and the output is their SwiGLU times the route's share.
struct ExpertProduct {
  Rows input;
  const void* weights;  ///< [experts, width or twice that, depth]
  const float* shares;
  void* output;
  int width;  ///< Like `depth`, a multiple of kExpertStep.
  int depth;
};
cudaError_t expert_product(SortedRoutes sorted, ExpertProduct product, cudaStream_t stream);

// The rows of Gated DeltaNet's kernels may begin at any multiple of kQuad.
constexpr int kDeltaWidth = 128;  ///< Of every head.
constexpr int kDeltaTaps = 4;
constexpr int kQuad = 4;

/// What the gated delta rule takes. All is dense.
struct DeltaInputs {
  void* queries;  ///< [tokens, key heads, kDeltaWidth]
  void* keys;
  void* values;  ///< [tokens, value heads, kDeltaWidth]
  float* betas;  ///< [tokens, value heads]
  float* log_decays;
  int key_heads;
  int value_heads;
};

/// One token for each row.
struct DeltaStep {
  DeltaInputs inputs;
  const int64_t* places;  ///< Of each row's state.
  float* states;          ///< [places, value heads, key channels, value channels], updated where they lie.
  void* outputs;          ///< Like the values.
  int rows;
};
cudaError_t delta_step(DeltaStep step, cudaStream_t stream);

constexpr int kChunkTokens = 64;
constexpr int kPreparedChunkBytes = 4 * kChunkTokens * (kChunkTokens + 4);
constexpr size_t kScanSharedBytes = 166 << 10;  ///< The most that a block of the scan needs.
/// Whole runs of tokens, which lie end to end and are cut into chunks of at most kChunkTokens.
struct DeltaScan {
  DeltaInputs inputs;
  const int* chunk_bounds;  ///< Each chunk's first token, and then the number of tokens.
  const int* first_chunks;  ///< Each run's, and then the number of chunks.
  const float* start;       ///< Each run's state.
  void* prepared;           ///< kPreparedChunkBytes for each chunk and value head.
  void* outputs;
  float* end;
  /// These two are null unless a backward pass follows.
  void* changes;  ///< Like the values.
  void* states;   ///< One for each chunk.
  int runs;
  int chunks;
};
cudaError_t delta_scan(DeltaScan scan, cudaStream_t stream);
/// The first two are given.
struct DeltaScanGradients {
  void* outputs;
  const float* end;
  void* states;
  /// Queries and keys have a gradient for each value head. Those of the values are yet to be multiplied by
  /// the betas, and those of the betas are those of their logarithms.
  DeltaInputs inputs;
  float* start;
};
cudaError_t delta_scan_backward(DeltaScan scan, DeltaScanGradients gradients, cudaStream_t stream);

/// From Gated DeltaNet's projection of each row, to what the rule takes.
struct DeltaOperands {
  Rows projected;    ///< Queries, keys, values, gates, betas and steps.
  const void* taps;  ///< [channels, kDeltaTaps]
  const float* log_rates;
  const float* step_biases;
  const int64_t* places;  ///< Each row's run.
  const int* bounds;      ///< Each run's first row, and then the number of rows. Null if each has one row.
  void* tails;            ///< The convolution's earlier inputs: [runs, kDeltaTaps - 1, channels]
  DeltaInputs inputs;
  float epsilon;  ///< Is added to the square of a query's or key's length.
  int rows;
};
/// `next_tails` may be the tails themselves if each run has one row.
cudaError_t delta_operands(DeltaOperands operands, void* next_tails, cudaStream_t stream);
/// The first two are given.
struct DeltaOperandGradients {
  DeltaInputs inputs;  ///< As in DeltaScanGradients.
  float* next_tails;   ///< Or null.
  void* convolved;     ///< [rows, channels]
  Rows projected;      ///< All but the gates.
  float* tails;
  int runs;
};
cudaError_t delta_operands_backward(DeltaOperands operands, DeltaOperandGradients gradients,
                                    cudaStream_t stream);

/// The RMS norm of each head, times the SiLU of its gates.
struct GatedNorm {
  void* input;  ///< [rows, heads, kDeltaWidth]
  Rows gates;
  const float* weight;
  float epsilon;
  int rows;
  int heads;
};
cudaError_t gated_norm(GatedNorm norm, void* output, cudaStream_t stream);
cudaError_t gated_norm_backward(GatedNorm norm, Rows gradient, void* of_input, Rows of_gates,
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
