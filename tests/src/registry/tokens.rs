//! The service that hands out a registry's tokens, as hosted registries have one.

use base64::prelude::*;
use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, PKCS_ECDSA_P256_SHA256};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair};

use super::LOGIN;
use crate::{Cluster, Fault, Folder, Proxy, Request, Response, Value, When, json};

const NAME: &str = "test";

/// Anyone may pull, and only [`LOGIN`] may push. Gives the service, and the registry's settings.
pub fn start(folder: &Folder) -> (Proxy, Value) {
    let (key, mut parameters) =
        (KeyPair::generate_for(&PKCS_ECDSA_P256_SHA256).unwrap(), CertificateParams::default());
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let certificate = parameters.self_signed(&key).unwrap();
    let header = json!({"alg": "ES256", "x5c": [BASE64_STANDARD.encode(certificate.der())]});

    let service = Proxy::start(Cluster::shared());
    let answer = move |request: &Request| {
        let token = signed(&header, &claims_for(request), &key);
        Some(Response::of_json(200, &json!({"token": token})))
    };
    service.on(When::any(), Fault::respond_with(answer));
    let settings = json!({"token": {
        "realm": format!("{}/token", service.url()), "service": NAME, "issuer": NAME,
        "rootcertbundle": folder.write("issuer.crt", certificate.pem()),
    }});
    (service, settings)
}

fn claims_for(request: &Request) -> Value {
    let login = format!("Basic {}", BASE64_STANDARD.encode(format!("{}:{}", LOGIN.0, LOGIN.1)));
    let actions: &[_] =
        if request.header("authorization") == login { &["pull", "push"] } else { &["pull"] };
    let repository = request.parameter("scope").split(':').nth(1);
    let access = json!([{"type": "repository", "name": repository, "actions": actions}]);
    json!({"iss": NAME, "aud": NAME, "exp": u32::MAX, "access": access})
}

fn signed(header: &Value, claims: &Value, key: &KeyPair) -> String {
    let text = [header, claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
    let (algorithm, random) = (&ECDSA_P256_SHA256_FIXED_SIGNING, SystemRandom::new());
    let key = EcdsaKeyPair::from_pkcs8(algorithm, key.serialized_der(), &random).unwrap();
    format!("{text}.{}", BASE64_URL_SAFE_NO_PAD.encode(key.sign(&random, text.as_bytes()).unwrap()))
}
