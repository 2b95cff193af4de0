"""Train a small PyTorch network with a signature layer, on simulated streams of unequal length.

Two hidden signals are mixed into ten noisy channels, and the label says which one leads. The
layer before the signature must learn to unmix them, which it can only do through its gradient.
"""

import torch
from torch import nn

from streamsig.torch import LogSignature

CHANNELS, POINTS, DELAY = 10, 60, 2


def simulate(count):
    """Padded streams, their lengths and their labels."""
    walk = torch.randn(count, POINTS + DELAY).cumsum(1)
    pair = torch.stack([walk[:, DELAY:], walk[:, :-DELAY]], dim=2)
    labels = torch.randint(2, (count,))
    pair = torch.where(labels[:, None, None] == 1, pair, pair.flip(2))
    noise = torch.randn(count, POINTS, CHANNELS - 2).cumsum(1)
    mixing = torch.linalg.qr(torch.randn(CHANNELS, CHANNELS)).Q
    streams = torch.cat([pair, noise], dim=2) @ mixing / POINTS**0.5
    return streams, torch.randint(POINTS // 2, POINTS + 1, (count,)), labels


class Network(nn.Module):
    def __init__(self, width=2, depth=3):
        super().__init__()
        self.unmix = nn.Linear(CHANNELS, width, bias=False)
        self.signature = LogSignature(depth, channels=width)
        self.classify = nn.Linear(self.signature.out_features, 2)

    def forward(self, x, lengths):
        return self.classify(self.signature(self.unmix(x), lengths))


def main(count=4000, epochs=5):
    """Returns the accuracy on a quarter of the streams that is held out."""
    torch.manual_seed(0)
    x, lengths, labels = simulate(count)
    held_out, network = count // 4, Network()
    optimizer = torch.optim.Adam(network.parameters(), lr=0.03)
    for epoch in range(1, epochs + 1):
        for batch in (held_out + torch.randperm(count - held_out)).split(64):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x[batch], lengths[batch]), labels[batch]).backward()
            optimizer.step()
        with torch.no_grad():
            predicted = network(x[:held_out], lengths[:held_out]).argmax(dim=1)
        accuracy = (predicted == labels[:held_out]).float().mean().item()
        print(f"epoch {epoch}: held-out accuracy {accuracy:.3f}")
    return accuracy


if __name__ == "__main__":
    main()
