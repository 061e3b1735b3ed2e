#!/bin/bash
# One fit on two machines of four GPUs, which carries on in a new slot when its time is up. For example:
#   sbatch examples/slurm.sbatch --config configs/daegc/large.yaml --data.edges edges.parquet --data.features x.npy
# Submit it from a folder that every machine sees, with nodelight on the PATH.

#SBATCH --job-name=nodelight
#SBATCH --nodes=2
#SBATCH --gpus-per-node=4
# A task is one rank, and drives one GPU. Four of its five cores cut batches.
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=5
# All of each machine's memory. Its ranks share one copy of the graph.
#SBATCH --mem=0
#SBATCH --time=04:00:00
# Ten minutes before the limit, the fit saves its checkpoint and requeues the job.
#SBATCH --signal=SIGUSR1@600
#SBATCH --requeue
#SBATCH --open-mode=append

set -euo pipefail

# Each machine keeps the prepared graph on its own disk.
export NODELIGHT_CACHE="${NODELIGHT_CACHE:-${TMPDIR:-/tmp}/nodelight-$(id -u)}"

# Some releases of SLURM do not pass --cpus-per-task on to srun.
export SRUN_CPUS_PER_TASK="${SLURM_CPUS_PER_TASK:-1}"

# A requeued job has the same id, and so finds its folder and resumes. If one rank fails, srun ends the others.
srun --kill-on-bad-exit=1 nodelight fit "$@" \
    --trainer.num_nodes "$SLURM_NNODES" \
    --trainer.devices "$SLURM_NTASKS_PER_NODE" \
    --out "runs/job-$SLURM_JOB_ID"
