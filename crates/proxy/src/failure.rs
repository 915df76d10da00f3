//! Errors, in a form that every client understands.

use std::error::Error;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use serde_json::{Value, json};

/// Why a request has no reply.
#[derive(Debug)]
pub(crate) struct Failure {
    pub(crate) status: StatusCode,
    /// Our own words. They hold nothing from the request or the provider, so they can be logged.
    pub(crate) reason: String,
    /// The provider's own error, which goes to the client alone. It may quote a key.
    provider: Value,
}

impl Failure {
    pub(crate) fn new(status: StatusCode, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), provider: Value::Null }
    }

    pub(crate) fn bad_gateway(reason: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_GATEWAY, reason)
    }

    /// The provider's refusal of a hidden round, for a client whose stream has begun.
    pub(crate) fn refused(response: &Response<Bytes>) -> Self {
        let body: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let (status, provider) = (response.status(), body["error"].clone());
        Self { provider, ..Self::new(status, format!("the provider answered {status}")) }
    }

    /// The `error` object of both OpenAI and Anthropic.
    pub(crate) fn error(&self) -> Value {
        let given = |key| self.provider[key].as_str();
        let kind = given("type").unwrap_or(self.kind());
        let code = given("code").unwrap_or(if self.status.is_server_error() {
            "server_error"
        } else {
            kind
        });
        let message =
            given("message").map_or_else(|| format!("foldback: {}", self.reason), str::to_owned);
        json!({"type": kind, "code": code, "message": message})
    }

    fn kind(&self) -> &'static str {
        match self.status {
            StatusCode::FORBIDDEN => "permission_error",
            StatusCode::PAYLOAD_TOO_LARGE => "request_too_large",
            StatusCode::TOO_MANY_REQUESTS => "rate_limit_error",
            StatusCode::GATEWAY_TIMEOUT => "timeout_error",
            status if status.is_client_error() => "invalid_request_error",
            _ => "api_error",
        }
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        if error.is_timeout() && !error.is_connect() {
            let reason = "the provider sent nothing for longer than --idle-timeout";
            return Self::new(StatusCode::GATEWAY_TIMEOUT, reason);
        }
        let what = match error.is_connect() {
            true => "the provider could not be reached",
            false => "the connection to the provider broke",
        };
        // The address may hold a key in its query.
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&it| it.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        Self::bad_gateway(format!("{what}: {cause}"))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Json(json!({"type": "error", "error": self.error()}))).into_response()
    }
}
