"""Train a generator of price paths to match the expected signature of a sample.

The sample is simulated, with a volatility that rises as the price falls. The generator is a small
neural SDE, and has no discriminator: the expected signature stands for the law of the paths.
"""

import math

import torch
from torch import nn

import streamsig as ss
from streamsig.torch import expected_signature

STEPS, DEPTH = 16, 4
# Lead-lag lets the signature see the quadratic variation.
EMBED = ["time", ss.LeadLag(lag=[1])]


def simulate(volatility, count):
    """Euler paths from 0, with this function of the price as their volatility."""
    prices = [torch.zeros(count, 1)]
    for noise in torch.randn(STEPS, count, 1) / STEPS**0.5:
        prices.append(prices[-1] + volatility(prices[-1]) * noise)
    return torch.stack(prices, dim=1)


def true_volatility(price):
    return 0.6 - 0.4 * torch.tanh(price)


def main(iterations=150, batch=1024):
    """Returns the greatest error of the volatility at three prices, before and after training."""
    torch.manual_seed(0)
    target = expected_signature(simulate(true_volatility, 20_000), DEPTH, embed=EMBED)
    # Level k shrinks roughly as 1 / sqrt(k!), so without weights the skew would not count.
    weights = torch.tensor([math.factorial(len(word)) for word in ss.words(3, DEPTH)])
    volatility = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1), nn.Softplus())
    optimizer = torch.optim.Adam(volatility.parameters(), lr=0.03)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, iterations)
    prices = torch.tensor([[-0.5], [0.0], [0.5]])

    def error():
        return (volatility(prices) - true_volatility(prices)).abs().max().item()

    before = error()
    for _ in range(iterations):
        optimizer.zero_grad()
        found = expected_signature(simulate(volatility, batch), DEPTH, embed=EMBED)
        (weights * (found - target).square()).sum().backward()
        optimizer.step()
        schedule.step()
    print(f"the volatility was off by {before:.3f}, and is now off by {error():.3f}")
    return before, error()


if __name__ == "__main__":
    main()
