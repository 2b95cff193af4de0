"""Can two execution styles be told apart from the public order book alone?

The quotes and the parent orders are simulated.
"""

import pyarrow.compute as pc
from sklearn.model_selection import GroupShuffleSplit

import streamsig as ss
from streamsig import evaluate, market
from streamsig.learn import SignatureLassoClassifier

quotes, orders = market.simulate_orders(dates=40, symbols=2)

# One stream for the life of each order. The orders' own columns come along in `keys`.
streams = market.order_book_streams(quotes, time="time", by="symbol", intervals=orders)
styles = streams.keys["style"].to_numpy()
dates = pc.strftime(streams.keys["start"], "%F").to_numpy()

splitter = GroupShuffleSplit(1, test_size=0.25, random_state=0)
learning, test = next(splitter.split(streams, groups=dates))
model = SignatureLassoClassifier(3, embed=ss.LeadLag(lag=["price"]))
model.fit(streams[learning], styles[learning], groups=dates[learning])

print(f"{len(streams)} simulated orders, tested on unseen dates")
print(evaluate.indicators(model, streams[test], styles[test]), end="\n\n")
print(model.summary(), end="\n\n")
print(
    evaluate.repeated_splits(
        model, streams, styles, groups=dates, splits=20, shuffles=19, random_state=0
    )
)
