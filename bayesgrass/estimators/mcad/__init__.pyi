from .classifier import MCADClassifier as MCADClassifier
from .regressor import MCADRegressor as MCADRegressor
