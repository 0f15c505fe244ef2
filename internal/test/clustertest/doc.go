// Package clustertest holds only tests. They run a program under each real
// launcher, on hosts of package netlab, and start jobs of many ranks.
//
// A launcher is looked for under the prefix that its variable gives, or else on
// PATH: TWTEST_MPI for Open MPI, TWTEST_MPICH, TWTEST_TORCH and TWTEST_SLURM.
// .ci/tools installs them all.
package clustertest
