//! Errors as HTTP replies.

use std::error::Error as _;

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use dynasharp::ErrorKind;

pub struct Failure(StatusCode, String);

impl Failure {
    pub fn missing() -> Self {
        Self(StatusCode::NOT_FOUND, "not found".into())
    }

    pub fn conflict(reason: &str) -> Self {
        Self(StatusCode::CONFLICT, reason.into())
    }
}

impl From<dynasharp::Error> for Failure {
    fn from(error: dynasharp::Error) -> Self {
        match error.kind() {
            ErrorKind::InvalidCursor | ErrorKind::InvalidValue | ErrorKind::InvalidRequest => {
                Self(StatusCode::BAD_REQUEST, "the request is too large or not valid".into())
            }
            ErrorKind::Invalid => {
                let reason = error.source().map_or_else(|| error.to_string(), ToString::to_string);
                Self(StatusCode::UNPROCESSABLE_ENTITY, reason)
            }
            ErrorKind::NotFound => Self::missing(),
            ErrorKind::NotUnique => Self::conflict("the address is taken"),
            ErrorKind::VersionConflict => Self::conflict("someone else changed it"),
            ErrorKind::AlreadyExists => Self::conflict("it exists already"),
            ErrorKind::OutOfRange => Self::conflict("there is not enough"),
            _ => {
                eprintln!("{error}");
                Self(StatusCode::SERVICE_UNAVAILABLE, "try again".into())
            }
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.0, Json(serde_json::json!({ "error": self.1 }))).into_response()
    }
}
