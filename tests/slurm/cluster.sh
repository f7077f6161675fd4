#!/usr/bin/env bash
# Runs a command beside a real one-node Slurm, from Debian's slurm-wlm and munge. Needs root.
# The cluster has its own network, with only a loopback, and its own processes, which all end with the command.
set -euo pipefail
if [ $$ != 1 ]; then
  for program in munged slurmctld slurmd ip; do
    command -v $program >/dev/null || { echo "Run as root, after: apt-get install slurm-wlm munge iproute2" >&2; exit 1; }
  done
  exec unshare --net --uts --pid --fork --kill-child --mount-proc "$0" "$@"
fi

hostname localhost
ip link set lo up
ip address add 127.0.0.2/8 dev lo # Slurm resolves no IPv4 name on a machine that has only 127.0.0.1
place=$(mktemp -d)
trap 'rm -rf "$place"' EXIT
chmod 755 "$place"
mkdir "$place/state" "$place/spool"
export SLURM_CONF="$place/slurm.conf"
cat >"$SLURM_CONF" <<CONF
ClusterName=earmark
SlurmctldHost=localhost(127.0.0.1)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$place/munge.socket
SlurmUser=root
StateSaveLocation=$place/state
SlurmdSpoolDir=$place/spool
SlurmctldPidFile=$place/slurmctld.pid
SlurmdPidFile=$place/slurmd.pid
SlurmctldLogFile=$place/slurmctld.log
SlurmdLogFile=$place/slurmd.log
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=127.0.0.1 CPUs=4
PartitionName=main Nodes=localhost Default=YES
CONF
mungekey --create --keyfile "$place/munge.key"
munged --key-file "$place/munge.key" --socket "$place/munge.socket" --pid-file "$place/munge.pid" \
  --log-file "$place/munge.log" --seed-file "$place/munge.seed"
slurmctld
slurmd
if ! timeout 60 srun true; then
  tail "$place"/*.log >&2
  exit 1
fi
EARMARK_SLURM=1 "$@"
