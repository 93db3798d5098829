module kubectl-cleanup/cleanup

go 1.24
