# shellcheck shell=bash
# Bash reads this, through BASH_ENV, before a script. From then on it asks session.py before every command,
# and runs what it is told in reply. Each question has its own connection, so subshells never get each other's replies.

__retrylab_ask() {
    local __reply=
    {
        builtin printf '%s\0' 4 "" "$1" "$2" "$3" >&0
        IFS='' builtin read -r -d '' __reply || :
    } <>"/dev/tcp/127.0.0.1/$RETRYLAB_PORT" || builtin kill -KILL 0
    builtin eval "$__reply"
}

__retrylab_pause() {
    __retrylab_ask "$1 ${#FUNCNAME[@]}" "${BASH_SOURCE[1]-}" "$BASH_COMMAND"
    [[ $PATH == "$RETRYLAB_BIN":* ]] || PATH=$RETRYLAB_BIN:$PATH
    return 0
}

# Called from a reply. The script may have reset SECONDS, so the clock is moved by the difference.
__retrylab_sync() {
    SECONDS=$((${SECONDS:-0} + $1 - ${__retrylab_time:-$1}))
    __retrylab_time=$1
    # Bash seeds each subshell from the real time, which would make a verdict a matter of luck.
    if [[ ${__retrylab_level-} != "$BASH_SUBSHELL" ]]; then
        __retrylab_level=$BASH_SUBSHELL
        RANDOM=$2
    fi
}

# These three become plain variables.
unset SECONDS EPOCHSECONDS EPOCHREALTIME

# A full path must reach a stand-in too, and never the real useradd.
for __retrylab_name in $RETRYLAB_NAMES; do
    for __retrylab_folder in /bin /sbin /usr/bin /usr/sbin; do
        eval "function $__retrylab_folder/$__retrylab_name { \"\$RETRYLAB_BIN\"/$__retrylab_name \"\$@\"; }"
    done
done

set -o functrace
# $_ goes last so that it keeps its value. The redirection hides all this from `set -x`.
trap '{ __retrylab_pause "$LINENO $?" "$_"; } 2>/dev/null' DEBUG
