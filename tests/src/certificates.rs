//! One throwaway certificate authority, which every server of this process uses.

use std::sync::{Arc, LazyLock};

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

static AUTHORITY: LazyLock<CertifiedIssuer<'static, KeyPair>> = LazyLock::new(|| {
    let mut parameters = CertificateParams::default();
    parameters.distinguished_name.push(DnType::CommonName, "test authority");
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    CertifiedIssuer::self_signed(parameters, new_key()).expect("a valid certificate")
});

/// The certificate that signs those of every [`Cluster`](crate::Cluster) and
/// [`Proxy`](crate::Proxy), and that the clusters trust for clients.
pub fn authority_pem() -> String {
    AUTHORITY.pem()
}

#[allow(deprecated, reason = "ring has no post-quantum algorithms, and compiles in seconds")]
pub(crate) fn cryptography() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The default curve, P-384, makes each handshake of an unoptimised build several times as slow.
pub(crate) fn new_key() -> KeyPair {
    KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256).expect("a new key")
}

/// A certificate and its key, as PEM.
pub struct Identity {
    pub certificate: String,
    pub key: String,
}

impl Identity {
    /// A client certificate for a user in a group.
    pub fn client(user: &str, group: &str) -> Self {
        let mut parameters = CertificateParams::default();
        parameters.distinguished_name.push(DnType::CommonName, user);
        parameters.distinguished_name.push(DnType::OrganizationName, group);
        Self::sign(&parameters)
    }

    /// A serving certificate for `127.0.0.1` and `localhost`.
    pub fn server() -> Self {
        let names = ["127.0.0.1", "localhost"].map(String::from);
        Self::sign(&CertificateParams::new(names).expect("valid names"))
    }

    fn sign(parameters: &CertificateParams) -> Self {
        let key = new_key();
        let certificate = parameters.signed_by(&key, &AUTHORITY).expect("a valid certificate");
        Self { certificate: certificate.pem(), key: key.serialize_pem() }
    }
}
