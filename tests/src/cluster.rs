//! A real control plane on loopback.

mod programs;
mod users;

use std::collections::BTreeMap;
use std::ops::Deref;
use std::panic::Location;
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde_json::Value;

use crate::process::{Folder, Process};
use crate::{Access, Api, Cli, Port, objects, wait};
use programs::Setup;
pub use users::rule;

/// What kind of control plane to start.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Run kube-controller-manager's binder, protection, garbage and namespace controllers.
    pub controllers: bool,
    /// With `controllers`, also those of workloads and service accounts, and the latter's admission.
    pub workloads: bool,
    /// Leave on what tests turn off to save time: flow control, etcd's fsync, Go's usual collector.
    pub untuned: bool,
    /// Further flags for kube-apiserver.
    pub api_server_flags: Vec<String>,
}

/// etcd, kube-apiserver and perhaps kube-controller-manager, stopped on drop. It derefs to an
/// [`Api`] that acts as the administrator.
pub struct Cluster {
    api: Api,
    controllers: Option<Process>,
    api_server: Mutex<Option<Process>>,
    _etcd: Process,
    setup: Setup,
}

impl Cluster {
    /// The server without controllers that the tests in the caller's folder share.
    #[track_caller]
    pub fn shared() -> &'static Self {
        Self::shared_in_folder(false)
    }

    /// The server with controllers that the tests in the caller's folder share.
    #[track_caller]
    pub fn shared_with_controllers() -> &'static Self {
        Self::shared_in_folder(true)
    }

    /// Some tests judge a whole cluster, and can allow only for what their neighbours leave in it.
    #[track_caller]
    fn shared_in_folder(controllers: bool) -> &'static Self {
        type Key = (Option<&'static str>, bool);
        static ALL: Mutex<BTreeMap<Key, &OnceLock<Cluster>>> = Mutex::new(BTreeMap::new());
        let folder = Location::caller().file().split('/').nth(1);
        let slot =
            *ALL.lock().entry((folder, controllers)).or_insert_with(|| Box::leak(Box::default()));
        slot.get_or_init(|| Self::start_with(Options { controllers, ..Options::default() }))
    }

    /// A server of one's own, without controllers.
    pub fn start() -> Self {
        Self::start_with(Options::default())
    }

    /// A server of one's own, with controllers.
    pub fn start_with_controllers() -> Self {
        Self::start_with(Options { controllers: true, ..Options::default() })
    }

    pub fn start_with(options: Options) -> Self {
        let setup = Setup::new(options, Folder::new(), std::array::from_fn(|_| Port::reserve()));
        let (api, _etcd) = (setup.admin().api(), setup.etcd());
        let mut cluster =
            Self { api, controllers: None, api_server: Mutex::new(None), _etcd, setup };
        cluster.start_api_server();
        for name in ["default", "kube-system", "kube-public", "kube-node-lease"] {
            cluster.ensure(&objects::namespace(name));
        }
        if cluster.setup.options.controllers {
            cluster.controllers = Some(cluster.setup.controller_manager());
            cluster.wait_for_garbage_collector();
        }
        cluster
    }

    /// Kills the API server. Its data stays.
    pub fn stop_api_server(&self) {
        self.api_server.lock().take();
    }

    /// Starts the API server on its port, and waits until it is ready.
    pub fn start_api_server(&self) {
        let mut slot = self.api_server.lock();
        assert!(slot.is_none(), "the API server is running");
        let process = slot.insert(self.setup.api_server());
        let ready = wait::poll(2 * wait::PATIENCE, || match process.ended() {
            Some(_) => Some(false),
            None => {
                self.try_request("GET", "/readyz", &Value::Null).ok()?.is_success().then_some(true)
            }
        });
        assert!(ready == Some(true), "the API server did not start\n{}", self.logs());
    }

    pub fn restart_api_server(&self) {
        self.stop_api_server();
        self.start_api_server();
    }

    pub fn api_server_pid(&self) -> Option<u32> {
        self.api_server.lock().as_ref().map(|process| process.child.id())
    }

    pub fn url(&self) -> &str {
        &self.api.access.server
    }

    /// A client for etcd's JSON gateway, which takes no credentials.
    pub fn etcd(&self) -> Api {
        Access { token: String::new(), ..self.admin().at(self.setup.etcd_url()) }.api()
    }

    pub fn admin(&self) -> Access {
        self.api.access.clone()
    }

    /// The administrator's client, to move into a hook or a thread.
    pub fn api(&self) -> Api {
        self.api.clone()
    }

    /// The binary, as the administrator, in a new home.
    pub fn cli(&self) -> Cli {
        self.admin().cli()
    }

    /// The end of each program's log.
    pub fn logs(&self) -> String {
        self.setup.logs()
    }

    /// The collector is the last controller to start work, so an orphan's end shows that all have.
    fn wait_for_garbage_collector(&self) {
        let mut orphan = objects::config_map("default", "orphan");
        orphan["metadata"]["ownerReferences"] = serde_json::json!([
            {"apiVersion": "v1", "kind": "ConfigMap", "name": "gone", "uid": "gone"},
        ]);
        self.create(&orphan);
        let collected = wait::poll(2 * wait::PATIENCE, || (!self.exists(&orphan)).then_some(()));
        assert!(collected.is_some(), "the controllers did not start\n{}", self.logs());
    }
}

impl Deref for Cluster {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}
