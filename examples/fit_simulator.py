"""Fit a simulator to paths by gradient descent on the MMD, with no likelihood.

Run: python examples/fit_simulator.py (needs PyTorch)
"""

import matplotlib.pyplot as plt
import torch

import streamsig.torch

STEPS = 16
TRUE = {"level": 1.0, "reversion": 4.0, "volatility": 0.6}
START = {"level": 0.3, "reversion": 1.0, "volatility": 1.5}


def simulate(count, level, reversion, volatility):
    """Paths from zero that are pulled towards a level (an Ornstein-Uhlenbeck process)."""
    points = [torch.zeros(count)]
    for shock in torch.randn(STEPS, count) / STEPS**0.5:
        points.append(points[-1] + reversion * (level - points[-1]) / STEPS + volatility * shock)
    return torch.stack(points, dim=1)[..., None]


def main(rounds=150, batch=48):
    torch.manual_seed(0)
    observed = simulate(2000, **TRUE)
    logs = torch.tensor(list(START.values())).log().requires_grad_()
    optimizer = torch.optim.Adam([logs], lr=0.1, betas=(0.8, 0.9))
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, rounds)
    history = []
    for _ in range(rounds):
        history.append(logs.detach().exp())
        real = observed[torch.randperm(len(observed))[:batch]]
        loss = streamsig.torch.mmd(
            simulate(batch, *logs.exp()), real, embed="time", bandwidth=0.5, normalize=True
        )
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()

    figure, axes = plt.subplots(1, 3, figsize=(9, 2.2), layout="constrained")
    fitted = dict(zip(TRUE, logs.exp().tolist(), strict=True))
    for ax, name, values in zip(axes, TRUE, torch.stack(history).T, strict=True):
        print(f"{name}: {fitted[name]:.2f}, truly {TRUE[name]}")
        ax.plot(values, color="#1f6fb4", label="fitted")
        ax.axhline(TRUE[name], color="black", linestyle="--", linewidth=1, label="true")
        ax.set(title=name, xlabel="round")
    axes[-1].legend(frameon=False)
    figure.savefig("fit_simulator.png", dpi=110)
    return fitted


if __name__ == "__main__":
    main()
