#!/usr/bin/env bash
# The server on a PostgreSQL behind PgBouncer, and on a primary that is listed after its standby.
# shellcheck source=tests/deploy/support.sh
source "$(dirname "$0")/../deploy/support.sh"
PATH=$PATH:/usr/sbin:$(pg_config --bindir)

# Neither program runs as root.
user=(env)
if ((EUID == 0)); then
  chown nobody .
  user=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
fi
# start_postgres FOLDER PORT [SETTING]...
start_postgres() {
  "${user[@]}" postgres -D "$1" -h '' -k "$PWD" -p "$2" -c fsync=off "${@:3}" &>>"$1.log" &
  eventually pg_isready -q -h "$PWD" -p "$2" -U kiln -d postgres
}
"${user[@]}" initdb -D primary -U kiln --auth=trust --no-sync --no-locale -E UTF8 >initdb.log
start_postgres primary 2
"${user[@]}" pg_basebackup -h "$PWD" -p 2 -U kiln -D standby --write-recovery-conf \
  --checkpoint=fast --no-sync
start_postgres standby 1 -c wal_retrieve_retry_interval=100ms
cat >pgbouncer.ini <<END
[databases]
postgres = host=$PWD port=2 user=kiln
[pgbouncer]
unix_socket_dir = $PWD
listen_port = 3
auth_type = any
pool_mode = transaction
default_pool_size = 2
server_round_robin = 1
END
"${user[@]}" pgbouncer pgbouncer.ini &>pgbouncer.log &
eventually pg_isready -q -h "$PWD" -p 3 -U kiln -d postgres

tiny_scene scene
SPLATKILN_STORE="postgresql://kiln@/postgres?host=$PWD&port=3" start_service
splatkiln run scene -o pooled --iterations 2
kill "$server_pid"

SPLATKILN_STORE="postgresql://kiln@/postgres?host=$PWD,$PWD&port=1,2" start_service
splatkiln run scene -o listed --iterations 2
metrics=127.0.0.1:$(logged_port server.log 'metrics on port ')/metrics
store_up_is() { curl -s --noproxy '*' "$metrics" | grep -x "splatkiln_store_up $1"; }
set_read_only() {
  psql -q -h "$PWD" -p 2 -U kiln postgres -c "ALTER SYSTEM SET default_transaction_read_only = $1" \
    -c 'SELECT pg_reload_conf()'
}
set_read_only on
eventually store_up_is 0
set_read_only off
eventually store_up_is 1

# While the primary is away, the standby answers, and must not be taken for it.
stop_primary() {
  "${user[@]}" pg_ctl stop -s -D primary -m fast
  eventually store_up_is 0
}
stop_primary
start_postgres primary 2 -c synchronous_standby_names='*'
eventually store_up_is 1
job=$(splatkiln submit scene --iterations 2)
splatkiln wait "$job"

stop_primary
"${user[@]}" pg_ctl promote -s -D standby
eventually store_up_is 1
splatkiln fetch "$job" -o replicated
splatkiln run scene -o promoted --iterations 2
