import sys

from app.children.child import take_order
from app.children.template import serve_forks

take_order(serve_forks(threads=int(sys.argv[1]) or None))
