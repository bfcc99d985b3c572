from .chains import chain as chain
from .chains import cohort as cohort
from .muscles import emg as emg
from .network import gossip as gossip
from .oscillators import coupled_oscillators as coupled_oscillators
from .two_bar import linkage as linkage
