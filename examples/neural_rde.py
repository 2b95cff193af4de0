"""Classify long streams with a neural rough differential equation.

A hidden state takes one step for each block of the stream, driven by that block's log-signature.
Each stream circles quickly under noise, and its label is the direction. A block spans whole turns,
so its increment (depth 1) says nothing, and its area (depth 2) says all.
"""

import math

import torch
from torch import nn

import streamsig as ss
from streamsig.torch import LogSignature

POINTS, BLOCK, TURN = 1001, 100, 20


def simulate(count):
    labels = torch.randint(2, (count,))
    turns = (2 * labels[:, None] - 1) * torch.arange(POINTS) / TURN + torch.rand(count, 1)
    circle = torch.stack([torch.cos(2 * math.pi * turns), torch.sin(2 * math.pi * turns)], dim=2)
    return 0.1 * circle + 0.02 * torch.randn(count, POINTS, 2).cumsum(1), labels


class NeuralRDE(nn.Module):
    def __init__(self, depth, hidden=8):
        super().__init__()
        self.control = LogSignature(depth, channels=2, window=ss.Blocks(BLOCK))
        self.start = nn.Parameter(torch.zeros(hidden))
        self.field = nn.Sequential(
            nn.Linear(hidden, hidden * self.control.out_features),
            nn.Tanh(),
            nn.Unflatten(1, (hidden, -1)),
        )
        self.classify = nn.Linear(hidden, 2)

    def forward(self, x):
        state = self.start.expand(len(x), -1)
        # One Euler step a block. An ODE solver could take several.
        for block in self.control(x).unbind(dim=1):
            state = state + (self.field(state) @ block[:, :, None])[:, :, 0]
        return self.classify(state)


def main(count=1000, epochs=5):
    """Returns, for each depth, the accuracy on a quarter of the streams that is held out."""
    torch.manual_seed(0)
    (x, labels), held_out, accuracies = simulate(count), count // 4, {}
    for depth in (1, 2):
        network = NeuralRDE(depth)
        optimizer = torch.optim.Adam(network.parameters(), lr=0.03)
        for _ in range(epochs):
            for batch in (held_out + torch.randperm(count - held_out)).split(64):
                optimizer.zero_grad()
                nn.functional.cross_entropy(network(x[batch]), labels[batch]).backward()
                optimizer.step()
        predicted = network(x[:held_out]).argmax(dim=1)
        accuracies[depth] = (predicted == labels[:held_out]).float().mean().item()
        print(f"depth {depth}: held-out accuracy {accuracies[depth]:.3f}")
    return accuracies


if __name__ == "__main__":
    main()
