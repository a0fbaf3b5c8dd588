# Bash reads this first, as BASH_ENV. Before each command it asks about a path that names the line, and the tracer sees it.
set -T
trap '[[ ! -r /dev/null/$LINENO/${BASH_LINENO-}/${BASH_SOURCE-} ]]' DEBUG
