from torch import nn
from torch.nn import functional as F
from torch.utils.cpp_extension import load_inline

SOURCE = """
__global__ void swiglu_kernel(const float* gate_up, float* y, long hidden) {
  const float* row = gate_up + blockIdx.x * 2 * hidden;
  for (long i = threadIdx.x; i < hidden; i += blockDim.x)
    y[blockIdx.x * hidden + i] = row[i] / (1.0f + expf(-row[i])) * row[hidden + i];
}

torch::Tensor swiglu(torch::Tensor gate_up) {
  const long hidden = gate_up.size(2) / 2;
  auto y = torch::empty({gate_up.size(0), gate_up.size(1), hidden}, gate_up.options());
  swiglu_kernel<<<y.numel() / hidden, 256>>>(gate_up.data_ptr<float>(), y.data_ptr<float>(), hidden);
  return y;
}
"""
kernels = load_inline("swiglu", "torch::Tensor swiglu(torch::Tensor gate_up);", SOURCE, functions=["swiglu"])


class ModelNew(nn.Module):
    def __init__(self, width, heads, hidden):
        super().__init__()
        self.heads = heads
        self.attention_norm = nn.RMSNorm(width, eps=1e-6)
        self.qkv = nn.Linear(width, 3 * width, bias=False)
        self.out = nn.Linear(width, width, bias=False)
        self.feed_norm = nn.RMSNorm(width, eps=1e-6)
        self.gate_up = nn.Linear(width, 2 * hidden, bias=False)
        self.down = nn.Linear(hidden, width, bias=False)

    def forward(self, x):
        qkv = self.qkv(self.attention_norm(x)).unflatten(2, (3, self.heads, -1))
        attended = F.scaled_dot_product_attention(*qkv.permute(2, 0, 3, 1, 4), is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        return x + self.down(kernels.swiglu(self.gate_up(self.feed_norm(x))))
