"""The trade-off between loss and size on the breast cancer data, by NSGA-II.

python examples/pareto_front.py            prints the front
python examples/pareto_front.py front.png  also saves its plot, which needs Matplotlib
"""

import sys

from sklearn.datasets import load_breast_cancer
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import searchfs

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
model = make_pipeline(StandardScaler(), KNeighborsClassifier())
result = searchfs.search(model, X, y, "nsga2", select="one_se")
print(result)

if len(sys.argv) > 1:
    result.plot().figure.savefig(sys.argv[1], dpi=100)
