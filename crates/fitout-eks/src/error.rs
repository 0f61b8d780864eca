//! The SDK's errors, as the engine tells them apart.

use std::error::Error;

use aws_credential_types::provider::error::CredentialsError;
use aws_sdk_eks::config::http::HttpResponse;
use aws_sdk_eks::error::{ConnectorError, ErrorMetadata, ProvideErrorMetadata, SdkError};
use fitout_core::eks::{EksError, Fault};

/// `call` is the operation's name, which is also that of its IAM action.
pub(crate) fn of_call<E: Error + ProvideErrorMetadata + 'static>(
    call: &'static str,
) -> impl FnOnce(SdkError<E, HttpResponse>) -> EksError {
    move |error| {
        if let Some(error) = causes(&error).find_map(|cause| cause.downcast_ref::<CredentialsError>()) {
            return of_credentials(error);
        }
        let SdkError::ServiceError(answer) = &error else {
            let fault =
                if matches!(error, SdkError::ConstructionFailure(_)) { Fault::Rejected } else { Fault::Passing };
            return EksError::new(fault, format!("eks:{call} got no answer: {}", root_cause(&error)));
        };
        let (status, code) = (answer.raw().status().as_u16(), answer.err().code().unwrap_or_default());
        let fault = match (code, status) {
            ("ThrottlingException" | "TooManyRequestsException", _) | (_, 408 | 429 | 500..) => Fault::Passing,
            ("AccessDeniedException", _) | (_, 401 | 403) => Fault::Denied,
            // Any other 404 is a proxy's, and must not pass for an add-on that is gone.
            ("ResourceNotFoundException" | "NotFoundException", _) => Fault::NotFound,
            ("ResourceInUseException", _) => Fault::InUse,
            ("InvalidRequestException", _) => Fault::Untimely,
            ("", _) => Fault::Garbled,
            _ => Fault::Rejected,
        };
        let code = if code.is_empty() { format!("HTTP {status}") } else { code.to_owned() };
        let message = answer.err().message().map(|message| format!(": {message}")).unwrap_or_default();
        EksError::new(fault, format!("eks:{call} failed with {code}{message}"))
    }
}

pub(crate) fn of_credentials(error: &CredentialsError) -> EksError {
    let is_away =
        matches!(error, CredentialsError::ProviderTimedOut(_)) || causes(error).any(|it| it.is::<ConnectorError>());
    let says = |word: &str| causes(error).any(|cause| cause.to_string().contains(word));
    let fault = match () {
        () if is_away || says("Throttling") => Fault::Passing,
        () if says("AccessDenied") => Fault::Denied,
        () => Fault::NoCredentials,
    };
    let what = if fault == Fault::NoCredentials { "there are no" } else { "cannot get" };
    EksError::new(fault, format!("{what} AWS credentials: {}", root_cause(error)))
}

pub(crate) fn lacking(what: &str) -> EksError {
    EksError::new(Fault::Garbled, format!("EKS's answer has no usable {what}"))
}

fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |error| (*error).source())
}

/// The SDK's own report would quote the whole response, values and all.
fn root_cause(error: &(dyn Error + 'static)) -> String {
    let root = causes(error).last().unwrap_or(error);
    match root.downcast_ref::<ErrorMetadata>() {
        Some(answer) => format!("{}: {}", answer.code().unwrap_or_default(), answer.message().unwrap_or_default()),
        None => root.to_string(),
    }
}
