"""Bash runs each command in a temporary folder, which shows whether it really deletes a file."""

import shutil
import subprocess

import pytest

from hdsp_agent.analysis import command_hazards

# One script a line, with ⏎ for a line break.
DELETING = r"""
{ rm sales.csv; }
if true; then rm sales.csv; fi
case x in a|x) rm sales.csv;; esac
echo $(case x in x) rm sales.csv;; esac)
until rm sales.csv; do :; done
! rm sales.csv
time -p rm sales.csv
time { rm sales.csv; }
coproc rm sales.csv; wait
rm sales.csv & wait
clean() { rm sales.csv; }; clean
function clean { rm -f "$1"; }; clean sales.csv
f=new; clean() { rm $f; }; f=sales.csv; clean
clean() { rm raw.csv; }; cd data; clean
run() { "$@"; }; run rm sales.csv
trap 'rm sales.csv' EXIT
shopt -s expand_aliases; alias wipe='rm -f'⏎wipe sales.csv
echo `rm sales.csv`
echo `date` `rm sales.csv`
echo `echo \`rm sales.csv\``
echo ${x:-$(rm sales.csv)}
echo ${x:-`rm sales.csv`}
echo $(( $(rm sales.csv; echo 1) + 1 ))
cat <(rm sales.csv)
x=$(rm sales.csv)
[[ -n $(rm sales.csv) ]]
(( x = 1 << 2 ))⏎rm sales.csv
cat <<END⏎$(rm sales.csv)⏎END
cat <<END⏎  $(rm sales.csv)⏎END
cat <<END⏎`rm sales.csv`⏎END
cat <<END; rm sales.csv⏎text⏎END
cat <<END && rm sales.csv⏎text⏎END
cat <<END | sh⏎rm sales.csv⏎END
bash <<'END'⏎rm sales.csv⏎END
f=sales.csv; bash <<END⏎rm $f⏎END
bash -s x <<< 'rm sales.csv'
cat <<A <<B⏎it's⏎A⏎it's not "⏎B⏎rm sales.csv
ls | sort | uniq⏎rm sales.csv 2>/dev/null
ls | sort | uniq⏎rm sales.csv && echo done
ls⏎\rm sales.csv
r\⏎m sales.csv
'r'"m" sales.csv
$'rm' $'sales\x2ecsv'
rm 2>/dev/null sales.csv
2>/dev/null rm sales.csv
d=data; n=raw; rm $d/$n.csv
R=rm; $R sales.csv
R='rm -f'; $R sales.csv
${RM:-rm} sales.csv
$(which rm) sales.csv
"$(command -v rm)" -f sales.csv
$(echo rm -f) sales.csv
{rm,sales.csv}
files=(new.csv sales.csv); rm -f "${files[@]}"
files=(sales.csv); rm $files
cmd=(rm -f sales.csv); "${cmd[@]}"
f=sales; f+=.csv; rm $f
f=new; declare f=sales.csv; rm $f
f=new; export -n f=sales.csv; rm $f
f=sales.csv; f=new true; rm $f
f=sales.csv; (f=new); rm $f
f=sales.csv; if false; then f=new; fi; rm $f
f=sales.csv; false && f=new; rm $f
f=new; printf -v f sales.csv; rm $f
f=new; eval f=sales.csv; rm $f
f=new; for i in 1 2; do rm -f $f; f=sales.csv; done
eval cd data; rm raw.csv
cd data; rm "$PWD/raw.csv"
top=$(pwd); cd data; rm $top/sales.csv
ls *.csv | while read f; do rm "$f"; done
echo sales.csv | xargs rm
echo sales.csv | xargs --max-args 1 rm
echo sales.csv | xargs -I{} sh -c 'rm {}'
echo sales.csv | xargs -I% rm %
echo sales.csv | xargs -i rm {}
echo sales.csv | xargs sh -c 'rm "$@"' _
echo sales.csv > list; xargs -a list rm
find . -name sales.csv -exec sh -c 'rm "$1"' _ {} \;
find . -name sales.csv -execdir rm {} +
find . -name '*.tmp' , -name sales.csv -delete
find . -name '*.tmp' -print -o -name sales.csv -delete
sh -ec 'rm sales.csv'
bash -ce 'rm sales.csv'
bash -c -- 'rm sales.csv'
bash -o pipefail -c 'rm sales.csv'
f=sales.csv sh -c 'rm $f'
f=new; env f=sales.csv sh -c 'rm $f'
printf 'ls\nrm sales.csv\n' | sh
echo -e 'rm sales.csv' | bash
{ echo rm sales.csv; } | sh
ls *.csv | sed 's/^/rm /' | sh
source <(echo rm sales.csv)
eval "$(echo rm sales.csv)"
eval eval eval eval eval eval eval rm sales.csv
command -p rm sales.csv
exec -a x rm sales.csv
env -i PATH=$PATH rm sales.csv
env -C data rm raw.csv
env -S 'rm sales.csv'
nice --adjustment 1 rm sales.csv
timeout --signal KILL 5 rm sales.csv
stdbuf -o L rm sales.csv
setsid -w rm sales.csv
flock lock rm sales.csv
flock lock -c 'rm sales.csv'
ionice -c 3 rm sales.csv
touch ./-x; rm -f -- -x sales.csv
rm -f {new,sales}.{csv,txt}
rm -f {new,{old,sales}}.csv
rm -f sales.cs{t..w}
rm -f sale?.[c]sv
shopt -s extglob⏎rm -f !(keep|data)
awk 'BEGIN { system("rm sales.csv") }'
perl -e 'unlink "sales.csv"'
for ((i = 0; i < 1; i++)) do rm sales.csv; done
"""
HARMLESS = r"""
echo rm sales.csv; grep rm sales.csv; which rm
cat <<'END'⏎$(rm sales.csv) `rm sales.csv`⏎END
cat <<END⏎\$(rm sales.csv) it's⏎END
echo '$(rm sales.csv)' "\`rm sales.csv\`"
f=sales.csv; head $f; f=new.csv; touch $f; rm $f
T=$(mktemp -d); trap 'rm -rf "$T"' EXIT
case x in rm) echo no;; *) echo yes;; esac
clean() { cd data; }; rm -f raw.csv
(( 2 > 1 )) && echo $(( 1 << 2 ))
eval "$(echo true)"; rm -f new.csv
${PAGER_FOR_TEST:-cat} sales.csv; true --rm; rm -f new.csv
flock lock rm -f new.csv
"""
FILES = ("sales.csv", "data/raw.csv")


def scripts(text):
    return [line.replace("⏎", "\n") for line in text.strip().splitlines()]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data").mkdir()
    for name in FILES:
        (tmp_path / name).touch()
    return tmp_path


def kinds(script, folder):
    def is_user_file(path):
        return path == "." or (not path.startswith("/") and any(folder.glob(path)))

    return {hazard.kind for hazard in command_hazards(script, is_user_file=is_user_file)}


def deletes(script, folder):
    if not all(map(shutil.which, ("bash", "flock", "ionice", "perl", "setsid"))):
        pytest.skip("needs bash and the tools of Linux")
    subprocess.run(["bash", "-c", script], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True)
    return not all((folder / name).exists() for name in FILES)


@pytest.mark.parametrize("script", scripts(DELETING))
def test_a_script_that_deletes_a_file_is_found(script, folder):
    assert "delete_data" in kinds(script, folder)
    assert deletes(script, folder)


@pytest.mark.parametrize("script", scripts(HARMLESS))
def test_a_script_that_deletes_nothing_is_not_risky(script, folder):
    assert kinds(script, folder) == set()
    assert not deletes(script, folder)


@pytest.mark.parametrize(
    "start",
    [
        "".join(f"f{n}() {{ f{n + 1}; f{n + 1}; }}\n" for n in range(600)) + "f0",
        "for a in b; do " * 40 + "ls" + "; done" * 40,
        "echo " + "${a:-" * 500 + "}" * 500,
        "echo " + "{a," * 200 + "b" + "}" * 200,
        "a='eval $a; eval $a'; eval $a",
    ],
    ids=lambda start: start[:20],
)
def test_deep_nesting_does_not_hide_a_deletion(start, folder):
    assert "delete_data" in kinds(f"{start}\nrm sales.csv", folder)


def test_a_hazard_shows_its_own_line():
    script = "# Tidy up\n\nfor f in a; do\n  rm $f # old\ndone"
    assert [hazard.code for hazard in command_hazards(script, is_user_file=bool)] == ["rm $f # old"]
