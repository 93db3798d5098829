//! SeaweedFS on loopback, which speaks S3.

use std::process::{Command, Stdio};

use crate::{Access, Api, Folder, Invocation, Port, Process, eventually, tools};

const IDENTITIES: &str = r#"{"identities": [
    {"name": "anonymous", "actions": ["Admin"]},
    {"name": "test", "actions": ["Admin"], "credentials": [{"accessKey": "test", "secretKey": "test"}]}
]}"#;

/// A server with one bucket, `journals`. A request needs no signature, which a proxy would spoil.
pub struct ObjectStore {
    pub api: Api,
    pub url: String,
    _process: Process,
    _folder: Folder,
    _ports: [Port; 8],
}

impl ObjectStore {
    pub fn start() -> Self {
        let bin = tools::conda(&["seaweedfs=4.18"]).unwrap_or_else(|error| panic!("{error:#}"));
        let (folder, ports) = (Folder::new(), std::array::from_fn(|_| Port::reserve()));
        let mut weed = Command::new(bin.join("weed"));
        weed.args(["server", "-s3", "-ip=127.0.0.1", "-dir=.", "-master.peers=none"]);
        weed.args(["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.max=20"]);
        weed.args(["-master.volumeSizeLimitMB=64", "-volume.minFreeSpace=0"]);
        weed.arg("-s3.config").arg(folder.write("identities.json", IDENTITIES));
        let parts = ["s3", "master", "volume", "filer"].into_iter();
        let flags = parts.flat_map(|part| [format!("-{part}.port"), format!("-{part}.port.grpc")]);
        weed.args(flags.zip(&ports).map(|(flag, port)| format!("{flag}={}", port.number)));
        weed.current_dir(folder.path()).env_clear().stdout(Stdio::null()).stderr(Stdio::null());
        let (process, url) = (Process::spawn(&mut weed), format!("http://{}", ports[0]));
        let (token, user) = Default::default();
        let api = Access { server: url.clone(), token, user, namespace: None }.api();
        let put = |path, body: &[u8]| {
            api.open("PUT", path, &[], body).is_ok_and(|(response, _)| response.is_success())
        };
        eventually("it has a bucket", || put("/journals", b""));
        eventually("it stores an object", || put("/journals/probe", b"x"));
        Self { api, url, _process: process, _folder: folder, _ports: ports }
    }

    /// Has a run use the store at a URL. With these keys it looks for no others.
    pub fn reached_at(url: &str, run: Invocation) -> Invocation {
        run.env("AWS_ENDPOINT", url)
            .env("AWS_ALLOW_HTTP", "true")
            .env("AWS_ACCESS_KEY_ID", "test")
            .env("AWS_SECRET_ACCESS_KEY", "test")
    }
}
