//! The HTTP client for what is not a cluster: registries, webhooks and buckets.

pub const USER_AGENT: &str = concat!("kubectl-cleanup/", env!("CARGO_PKG_VERSION"));

pub fn client() -> reqwest::ClientBuilder {
    choose_cryptography();
    reqwest::Client::builder().user_agent(USER_AGENT)
}

/// Any reqwest client takes the process's provider. To install one fails only if there is one already.
pub fn choose_cryptography() {
    #[allow(deprecated, reason = "ring is the provider that clusters are reached with too")]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
