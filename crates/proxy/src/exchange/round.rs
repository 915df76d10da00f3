//! One request to the provider, and its response.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderValue;
use axum::response::Response;
use bytes::Bytes;
use foldback_provider::wire::{self, Next, Offered, RawRequest, Round};
use foldback_provider::{Decoder, Protocol};

use super::Exchange;
use crate::failure::Failure;
use crate::record::Awaited;
use crate::route::Purpose;
use crate::upstream;

/// A request's body as it goes out.
pub(super) struct Outgoing {
    /// `None` if it is the client's own bytes.
    pub(super) body: Option<Bytes>,
    pub(super) tools: Arc<Offered>,
}

pub(super) enum Answer {
    Reply(Round),
    /// The size of the request, which is all that it asked for.
    Count(Response),
    Refused(Refusal),
}

pub(super) struct Refusal {
    pub(super) failure: wire::Failure,
    /// The response, unless the relay can give the client what the provider sent.
    pub(super) response: Option<Response<Bytes>>,
}

impl Exchange {
    /// Sends `body`, or else the client's own bytes. `whole` is the request that it was folded from.
    async fn send(
        &mut self,
        body: Option<Bytes>,
        whole: Option<&RawRequest<'_>>,
    ) -> Result<reqwest::Response, Failure> {
        let mut target = self.target.clone().uncompressed_reply();
        if std::mem::replace(&mut self.has_sent, true) {
            target = target.follow_up();
        }
        self.tab.sending();
        let awaited = self.record(body.as_ref(), whole);
        let outcome = match body {
            Some(body) => self.shared.upstream.send(target.new_body(), body).await,
            None => self.shared.upstream.send(target, self.as_sent.clone()).await,
        };
        match &outcome {
            Ok(response) if response.status().is_success() => {}
            Ok(response) => self.tab.failed(response.status()),
            Err(failure) => self.tab.failed(failure.status),
        }
        match awaited {
            Some(awaited) => Ok(awaited.watch(outcome?)),
            None => outcome,
        }
    }

    fn record(&mut self, body: Option<&Bytes>, whole: Option<&RawRequest<'_>>) -> Option<Awaited> {
        let tape = self.tape.as_mut()?;
        let body = body.or(self.plain.as_ref());
        let Some(sent) = body.and_then(|body| RawRequest::parse(self.protocol, body).ok()) else {
            tape.unreadable();
            return None;
        };
        Some(tape.call(&sent, whole.unwrap_or(&sent).items(), self.tab.sent_at()))
    }

    /// Sends a request that was not folded, whose response the client gets as it comes.
    pub(super) async fn forward(&mut self, body: Option<Bytes>) -> Result<Response, Failure> {
        let response = self.send(body, None).await?;
        Ok(self.tab.pass_on(response))
    }

    /// Sends a request, and passes on what the client should see of the response as it arrives.
    pub(super) async fn ask(
        &mut self,
        outgoing: Outgoing,
        request: &RawRequest<'_>,
    ) -> Result<Answer, Failure> {
        let mut response = self.send(outgoing.body, Some(request)).await?;
        let (status, mut head) = (response.status(), upstream::head_of(&response));
        if !status.is_success() {
            let body = read_whole(response).await?;
            let failure =
                wire::Failure::read(Some(status.as_u16()), &String::from_utf8_lossy(&body));
            return Ok(Answer::Refused(Refusal { failure, response: Some(head.map(|()| body)) }));
        }
        if self.purpose == Purpose::Count {
            return Ok(Answer::Count(upstream::pass_on(response)));
        }
        if self.protocol == Protocol::OpenAiResponses {
            // Otherwise Codex adds its whole history's reasoning to the usage, and compacts by that.
            head.headers_mut().insert("x-reasoning-included", HeaderValue::from_static("true"));
        }

        self.relay.begin_round(&outgoing.tools);
        self.head = head;
        let mut reading = self.tab.read();
        // A response that is no stream, although the client's has begun.
        let mut unstreamed = Vec::new();
        while !self.relay.is_done()
            && let Some(chunk) = response.chunk().await?
        {
            reading.push(&chunk);
            self.relay.push(&chunk).map_err(|_| too_large())?;
            match (self.relay.is_stream(), self.outlet.is_streaming()) {
                (Some(true), false) => {
                    self.outlet
                        .begin_stream(std::mem::take(&mut self.head), self.relay.ping())
                        .await;
                }
                (Some(false), true) => unstreamed.extend_from_slice(&chunk),
                _ => {}
            }
            self.outlet.events(self.relay.take_events()).await;
        }
        // A connection whose response was read to its end can be used again.
        tokio::spawn(async move {
            tokio::time::timeout(Duration::from_secs(1), response.chunk()).await
        });
        match self.relay.end_round(request) {
            Ok(_) if !unstreamed.is_empty() => {
                Err(Failure::bad_gateway("the provider streamed one reply and not the next"))
            }
            Ok(round) => {
                reading.end(round.next != Next::Finish);
                Ok(Answer::Reply(round))
            }
            Err(failure) if failure.is_cut_short() => {
                Err(Failure::bad_gateway("the provider hung up before the end of its reply"))
            }
            Err(failure) => {
                let response = (!unstreamed.is_empty()).then(|| Response::new(unstreamed.into()));
                Ok(Answer::Refused(Refusal { failure, response }))
            }
        }
    }
}

async fn read_whole(mut response: reqwest::Response) -> Result<Bytes, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        if body.len() as u64 > Decoder::MAX_BYTES {
            return Err(too_large());
        }
    }
    Ok(body.into())
}

fn too_large() -> Failure {
    let limit = Decoder::MAX_BYTES >> 20;
    Failure::bad_gateway(format!("the provider's reply is over the limit of {limit} MiB"))
}
