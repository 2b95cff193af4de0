"""scikit-learn estimators whose samples are streams."""

from streamsig._stored.state import publish
from streamsig.learn._anomalies import SignatureAnomalyDetector
from streamsig.learn._classifier import SignatureClassifier
from streamsig.learn._forecaster import ESForecaster
from streamsig.learn._kernel import SignatureKernel
from streamsig.learn._lasso_classifier import SignatureLassoClassifier
from streamsig.learn._pooled_regressor import SignatureRegressor
from streamsig.learn._pooled_transformer import PooledSignatures
from streamsig.learn._regressor import ESRegressor, FitStatistics
from streamsig.learn._transformer import SignatureTransformer
from streamsig.learn._two_sample import TwoSampleResult, two_sample_test

__all__ = [
    "ESForecaster",
    "ESRegressor",
    "FitStatistics",
    "PooledSignatures",
    "SignatureAnomalyDetector",
    "SignatureClassifier",
    "SignatureKernel",
    "SignatureLassoClassifier",
    "SignatureRegressor",
    "SignatureTransformer",
    "TwoSampleResult",
    "two_sample_test",
]
publish(globals())
