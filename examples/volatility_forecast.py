"""From ticks to a walk-forward volatility forecast, and then the same features live.

The ticks are simulated: volatility wanders, and rises after prices fall.
"""

import pickle

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from sklearn.linear_model import RidgeCV
from sklearn.metrics import r2_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import streamsig as ss

OPEN, HORIZON = pd.Timedelta("9h30m"), pd.Timedelta("30m")
FEATURES = ss.FeatureSet(
    2,
    by="symbol",
    time="time",
    embed=["log", "scale", ss.Time(normalize=False)],
    windows={"30m": ss.Trailing("30m", exact=True), "fading": ss.Fading("1h")},
)


def simulate(symbols, days, rng):
    """A tick about every 20 seconds from 09:30 to 16:00."""
    tables, count = [], 1170
    for symbol in range(symbols):
        seconds = np.sort(rng.uniform(0, 23_400, (days.size, count))).round(3)
        times = np.repeat(days + OPEN, count) + pd.to_timedelta(seconds.ravel(), unit="s")
        shocks, own = rng.normal(size=(2, len(times)))
        level = lfilter([0, 0.04], [1, -0.997], 0.6 * own - 0.8 * shocks)
        prices = 20 * (symbol + 1) * np.exp(np.cumsum(2e-4 * np.exp(level) * shocks))
        tables.append(pd.DataFrame({"symbol": f"S{symbol}", "time": times, "price": prices}))
    return pd.concat(tables).sort_values("time", ignore_index=True)


def labels(ticks, days):
    """Every half hour, the logarithm of the volatility that the next half hour will have."""
    times = [day + OPEN + step * HORIZON for day in days for step in range(1, 13)]
    index = pd.MultiIndex.from_product([times, ticks["symbol"].unique()], names=["time", "symbol"])
    grid = index.to_frame(index=False)
    later = FEATURES.table(ticks, at=grid.assign(time=grid["time"] + HORIZON))
    return grid.assign(y=np.log(later["30m:scale(price)"]))


def inputs(table):
    """Shapes as they are, and scales as logarithms."""
    return pd.concat([table.filter(like=":S("), np.log(table.filter(like=":scale("))], axis=1)


def main(symbols=20, days=10):
    dates = pd.bdate_range("2024-03-04", periods=days)
    ticks = simulate(symbols, dates, np.random.default_rng(0))
    table = FEATURES.table(ticks, at=labels(ticks, dates))

    # Each day is forecast by a model of the days before it.
    for day in dates[2:]:
        past, today = table[table["time"] < day], table["time"].dt.normalize() == day
        model = make_pipeline(StandardScaler(), RidgeCV()).fit(inputs(past), past["y"])
        table.loc[today, "forecast"] = model.predict(inputs(table[today]))
    tested = table.dropna(subset="forecast")
    score = r2_score(tested["y"], tested["forecast"])
    naive = r2_score(tested["y"], np.log(tested["30m:scale(price)"]))
    print(
        f"R² of {len(tested):,} forecasts: {score:.2f}; of the last half hour's value: {naive:.2f}"
    )

    # The last day again, as its ticks arrive, after a restart overnight.
    live = FEATURES.live()
    live.update(ticks[ticks["time"] < dates[-1]])
    live, since, gap = pickle.loads(pickle.dumps(live)), dates[-1], 0.0
    for now, rows in table[today].groupby("time"):
        live.update(ticks[ticks["time"].between(since, now, inclusive="left")])
        forecasts = model.predict(inputs(live.table(at=now, keys=rows["symbol"])))
        since, gap = now, max(gap, np.abs(forecasts - rows["forecast"]).max())
    print(f"Live forecasts differ from those in research by at most {gap:.0e}")
    return score, naive, gap


if __name__ == "__main__":
    main()
