//! The command line of a run, shown with `stale-local-pvs`.

mod approval;
mod connection;
mod filters;
mod help;
mod kubeconfig;
mod limits;
mod litter;
mod output;
mod rights;
