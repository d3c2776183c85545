# Sourced by the checks that need uv. Gives $uv, and a folder $work that goes when the check ends.
work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT

python3 -m venv "$work/tools"
"$work/tools/bin/pip" install --quiet uv
uv="$work/tools/bin/uv"
if command -v pyenv >/dev/null; then  # uv then finds each of pyenv's versions
    for bin in "$(pyenv root)"/versions/*/bin; do PATH=$bin:$PATH; done
fi
