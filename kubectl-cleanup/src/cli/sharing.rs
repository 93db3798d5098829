//! `kubectl cleanup policy push` and `pull`.

use anyhow::{Result, bail};

use super::load;
use crate::catalog::Home;
use crate::catalog::registry::{self, Address, Transport};
use crate::report::{policies, terminal, with_spinner};
use crate::support::failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Put a policy in an OCI registry, and print its address there with its digest
    Push {
        /// A rule, a .wasm, or the name of an installed policy
        #[arg(value_name = "FILE", value_hint = clap::ValueHint::AnyPath)]
        file: String,
        /// oci://REGISTRY/REPOSITORY:TAG
        address: String,
        #[command(flatten)]
        registry: RegistryFlags,
    },
    /// Fetch a policy from an OCI registry without installing it, and print the address that runs it
    Pull {
        /// oci://REGISTRY/REPOSITORY:TAG, or with @sha256:HEX
        address: String,
        #[command(flatten)]
        registry: RegistryFlags,
    },
}

#[derive(clap::Args)]
pub struct RegistryFlags {
    /// Speak to the registry without TLS
    #[arg(long)]
    plain_http: bool,
}

impl RegistryFlags {
    fn transport(&self) -> Transport {
        if self.plain_http { Transport::PlainHttp } else { Transport::Https }
    }

    /// The address with its digest, and the policy's file.
    pub async fn pull(&self, address: &str) -> Result<(Address, Vec<u8>)> {
        with_spinner("pulling", registry::pull(&Address::parse(address)?, self.transport())).await
    }
}

pub async fn run(command: Command) -> Result<()> {
    let pinned = match command {
        Command::Push { file, address, registry } => push(&file, &address, &registry).await?,
        Command::Pull { address, registry } => {
            let (pinned, bytes) = registry.pull(&address).await?;
            if registry::cached(&pinned).is_none() {
                let failure = Failure::new(format!("cannot keep {pinned} in the cache"));
                bail!(failure.hint("set XDG_CACHE_HOME to a folder that you may write to"));
            }
            let policy = load::bytes(pinned.to_string().as_ref(), bytes).await?;
            policies::show_for_approval(&policy, &[]);
            pinned
        }
    };
    terminal::print(&format!("{pinned}\n"))
}

async fn push(file: &str, address: &str, flags: &RegistryFlags) -> Result<Address> {
    let address = Address::parse(address)?;
    if address.digest().is_some() {
        bail!(Failure::new("a push takes a tag, and prints the digest").usage());
    }
    let entry = load::find(file).await?;
    if matches!(entry.home, Home::BuiltIn(_)) {
        bail!(Failure::new(format!("`{file}` is built in, so everyone has it")).usage());
    }
    with_spinner("pushing", registry::push(&entry, &address, flags.transport())).await
}
