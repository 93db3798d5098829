//! Asks a server what fields the types of an API version have.

use super::connection::{Connection, JSON};
use super::url;
use crate::model::Cluster;
use crate::model::source::ReadError;

impl Connection {
    pub(super) async fn schemas(
        &self,
        cluster: &Cluster,
        api_version: &str,
    ) -> Result<Vec<u8>, ReadError> {
        let path = format!("/openapi/v3{}", url::group_version(&Cluster::default(), api_version));
        let answer = self.get(url::root(cluster, &path), JSON).await;
        let what = format!("the schema of {api_version}{}", cluster.mention());
        answer.map_err(|error| self.read_error(&error, "get", &what, None))
    }
}
