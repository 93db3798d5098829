//! `expired`, `finished`, `unused` and `scan` against a real API server.

mod aggregated;
mod expired;
mod finished;
mod fixtures;
mod litter;
mod released;
mod review;
mod rights;
mod scan;
mod secrets;
mod stuck;
mod unused;
mod unused_cases;
