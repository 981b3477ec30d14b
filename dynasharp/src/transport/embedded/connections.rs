//! The engine's HTTP client.
//!
//! A paused tokio clock jumps to the next timer whenever all tasks wait, also for a socket, unless a
//! blocking task is running. So the engine's runtime makes each request, and a blocking task awaits it.

use std::sync::Weak;
use std::time::{Instant, SystemTime};

use aws_sdk_dynamodb::config::{RuntimeComponents, SharedHttpClient};
use aws_smithy_async::time::SharedTimeSource;
use aws_smithy_runtime_api::client::connector_metadata::ConnectorMetadata;
use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::HttpRequest;
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use aws_smithy_types::date_time::{DateTime, Format};
use http_body_util::BodyExt;
use tokio::runtime::Handle;

#[derive(Debug)]
pub(super) struct Connections<Http> {
    pub(super) http: Http,
    /// Gone once the engine has stopped.
    pub(super) engine: Weak<Handle>,
    pub(super) time: Option<SharedTimeSource>,
}

impl<Http> Connections<Http> {
    /// The `Date` of a reply goes by the test's clock, or else keeps up with tokio's.
    fn date(&self) -> Option<String> {
        let (paused, real) = (tokio::time::Instant::now().into_std(), Instant::now());
        let running = || SystemTime::now() + (paused - real) - (real - paused);
        DateTime::from(self.time.as_ref().map_or_else(running, SharedTimeSource::now))
            .fmt(Format::HttpDate)
            .ok()
    }
}

impl HttpClient for Connections<SharedHttpClient> {
    fn http_connector(
        &self,
        settings: &HttpConnectorSettings,
        components: &RuntimeComponents,
    ) -> SharedHttpConnector {
        let http = self.http.http_connector(settings, components);
        SharedHttpConnector::new(Connections {
            http,
            engine: self.engine.clone(),
            time: self.time.clone(),
        })
    }

    fn connector_metadata(&self) -> Option<ConnectorMetadata> {
        Some(ConnectorMetadata::new(crate::transport::ENGINE, None))
    }
}

impl HttpConnector for Connections<SharedHttpConnector> {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let Some(engine) = self.engine.upgrade() else { return self.http.call(request) };
        let (http, (answer, answered)) = (self.http.clone(), std::sync::mpsc::channel());
        let date = self.date();
        let exchange = async move {
            let mut reply = http.call(request).await?;
            let body = reply.body_mut().collect().await.map_err(ConnectorError::io)?;
            *reply.body_mut() = SdkBody::from(body.to_bytes());
            date.into_iter().for_each(|date| drop(reply.headers_mut().insert("date", date)));
            Ok(reply)
        };
        engine.spawn(async move { drop(answer.send(exchange.await)) });
        HttpConnectorFuture::new(async move {
            let reply =
                tokio::task::spawn_blocking(move || answered.recv().ok()).await.ok().flatten();
            reply.unwrap_or_else(|| {
                Err(ConnectorError::user("the embedded engine has stopped".into()))
            })
        })
    }
}
