"""The records of format 2: each one's name in a file, its class, and its fields' names there.

The names are the file's own. They stand for the class's fields in order, so renaming a field
changes nothing. A new field goes last and has a default, which older files then take.
"""

from ...data.checks import Extent
from ...data.columns import Encoding
from ...likelihoods.class_means import MeansPrior
from ...likelihoods.families import Classes, Count, Normal, Ordered, Positive, Student
from ...likelihoods.pilot import Fitted, Guess
from ...likelihoods.whitening import Whitening
from ..choices import Choice
from ..columns import ColumnMap, TableMap
from ..design import Design, Focus, Membership, RowData
from ..gaps import Gaps
from ..parts.couplings import NearbyFrames, OneFrame, TwoFrames
from ..parts.logistic import Logistic
from ..parts.multilevel import Multilevel
from ..parts.normal_classes import OneCovariance, OwnCovariances
from ..parts.polynomial import Polynomial
from ..parts.priors import CentredPrior, UniformPrior
from ..parts.slices import Slices
from ..parts.smooth import Smooth
from ..parts.wide_priors import DensePrior, SparsePrior
from ..posterior import Transfer
from ..spec import Penalty, Spec

RECORDS: dict[str, tuple[type, str]] = {
    "design": (Design, "domain_names domains column_maps row_data group_labels focus membership"),
    "focus": (Focus, "prior directions power"),
    "row_data": (RowData, "weights groups exposure covariates missing"),
    "column_map": (ColumnMap, "names centre scale basis stretch table spare covariates"),
    "membership": (Membership, "names labelled unlabelled"),
    "table_map": (TableMap, "encoding extent gaps lacking"),
    "encoding": (Encoding, "names kinds levels shares"),
    "extent": (Extent, "centre scale limits row_limit rows"),
    "gaps": (Gaps, "centre scale modes noise"),
    "spec": (Spec, "directions prior likelihood coupling penalty"),
    "uniform_prior": (UniformPrior, ""),
    "centred_prior": (CentredPrior, "law centres sigma refusal"),
    "sparse_prior": (SparsePrior, ""),
    "dense_prior": (DensePrior, "variances"),
    "one_frame": (OneFrame, ""),
    "two_frames": (TwoFrames, "tied"),
    "nearby_frames": (NearbyFrames, ""),
    "penalty": (Penalty, "kind sigma"),
    "polynomial": (Polynomial, "degree"),
    "smooth": (Smooth, "family whitening varying polynomial pilots"),
    "multilevel": (Multilevel, "family whitening varying polynomial pilots target_whitening"),
    "whitening": (Whitening, "centre axes sds"),
    "pilot": (Guess, "basis series shape score"),
    "pilot_series": (Fitted, "coefficients amplitudes information"),
    "normal": (Normal, "centre width floor"),
    "student": (Student, "centre width floor"),
    "positive": (Positive, "centre width floor"),
    "count": (Count, "rate"),
    "classes": (Classes, "count"),
    "ordered": (Ordered, "count ranks"),
    "slices": (Slices, "link published link_scales"),
    "one_covariance": (OneCovariance, "means_priors published soft_labels powers"),
    "means_prior": (MeansPrior, "centres errors pattern spread scale dof"),
    "own_covariances": (OwnCovariances, "pooled"),
    "logistic": (Logistic, ""),
    "transfer": (Transfer, "probability strength helped"),
    "choice": (Choice, "subject chosen among by outside_model note"),
}
