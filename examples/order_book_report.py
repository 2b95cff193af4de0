"""Does the close leave a different trace from midday? A report on simulated quotes.

The quotes are made up. This writes streamsig-report.html in the current folder.
"""

import numpy as np
import pyarrow.compute as pc

import streamsig as ss
from streamsig import market, report
from streamsig.learn import SignatureLassoClassifier

quotes = market.simulate_quotes(dates=40, symbols=2)
streams = market.order_book_streams(quotes, time="time", by="symbol", every="30m")

buckets = pc.strftime(streams.keys["start"], "%H:%M").to_numpy()
dates = pc.strftime(streams.keys["start"], "%F").to_numpy()
chosen = np.isin(buckets, ["12:00", "15:30"])

comparison = report.compare(
    SignatureLassoClassifier(4, embed=ss.LeadLag(lag=["price"])),
    streams[chosen],
    buckets[chosen],
    groups=dates[chosen],
    group_name="dates",
    notes=["The quotes are simulated, and model no real market."],
)
comparison.save("streamsig-report.html")
print(comparison)
print("\nWrote streamsig-report.html.")
