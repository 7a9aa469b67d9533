//! From a request to its route.

use std::borrow::Cow;

use http::header::{
    ACCESS_CONTROL_REQUEST_METHOD, AUTHORIZATION, CONTENT_LENGTH, COOKIE, ORIGIN, TRANSFER_ENCODING,
};
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue, Method};

use crate::format::{Endpoint, KeySpec, Params, Path, RouteSpec};
use crate::request::values::{Sources, Values, is_same_header};
use crate::{Caller, Classified, Fields, Profile, Unreadable};

static METHOD_OVERRIDES: [HeaderName; 3] = [
    HeaderName::from_static("x-http-method-override"),
    HeaderName::from_static("x-http-method"),
    HeaderName::from_static("x-method-override"),
];

impl Profile {
    /// Finds a request's route and keys, as its sender does. `None` means that the platform has no
    /// such path.
    pub fn classify(&self, head: &Parts, fields: &Fields) -> Option<Classified<'_>> {
        self.find(&head.method, head, fields, None).ok()?
    }

    /// Finds a request's route and keys, as a guard does. A request that fits no route has only the
    /// limits that apply everywhere, and calls that lack a limit's key share one counter.
    ///
    /// # Errors
    /// If the API might take the request for another route or another key.
    pub fn inspect(
        &self,
        head: &Parts,
        fields: &Fields,
        caller: &Caller,
    ) -> Result<Classified<'_>, Unreadable> {
        let find = |method: &Method| {
            Ok(self.find(method, head, fields, Some(caller))?.unwrap_or_else(|| {
                let (query, params, caller) = (&query_of(head), Params::new(), Some(caller));
                let sources = Sources { method, head, query, params, fields, caller };
                Classified::new(
                    self,
                    self.unrouted(),
                    Values::read(&self.spec.keys, &sources),
                    true,
                )
            }))
        };
        let mut call = find(&head.method)?;
        call.is_preflight = head.method == Method::OPTIONS && self.is_preflight(&head.headers);
        let overrides = METHOD_OVERRIDES.iter().flat_map(|name| head.headers.get_all(name));
        for method in overrides.map(HeaderValue::as_bytes).map(Method::from_bytes) {
            if find(&method.map_err(|_| Unreadable::Override)?)?.route() != call.route() {
                return Err(Unreadable::Override);
            }
        }
        Ok(call)
    }

    /// Whether some route has the request's method and path.
    pub fn knows_path(&self, head: &Parts) -> bool {
        Path::new(head.uri.path()).is_some_and(|path| {
            self.spec.routes.values().any(|route| self.params(route, &head.method, &path).is_some())
        })
    }

    /// Whether a request's route, keys or cost may depend on its body. If not, it can stream past.
    pub fn reads_body(&self, head: &Parts) -> bool {
        let Some(path) = Path::new(head.uri.path()) else { return false };
        let mut routes = self.routes().map(|(_, route, route_keys)| (route, route_keys));
        let decisive = routes.find(|(route, route_keys)| {
            (route_keys.needs_body || route.when.is_empty())
                && self.params(route, &head.method, &path).is_some()
        });
        decisive.map_or(&self.unrouted.1, |(_, route_keys)| route_keys).needs_body
    }

    /// A browser sends a preflight with no credentials, no body and none of the page's own headers.
    /// An `OPTIONS` that has any of those is an ordinary call.
    fn is_preflight(&self, headers: &HeaderMap) -> bool {
        let secret_keys = self.spec.keys.values().filter(|key| key.secret);
        let usual = [&AUTHORIZATION, &COOKIE, &TRANSFER_ENCODING];
        let mut never_sent =
            secret_keys.flat_map(KeySpec::headers).chain(usual).chain(&METHOD_OVERRIDES);
        headers.contains_key(ORIGIN)
            && headers.contains_key(ACCESS_CONTROL_REQUEST_METHOD)
            && headers.get(CONTENT_LENGTH).is_none_or(|length| length == "0")
            && !never_sent.any(|name| headers.keys().any(|it| is_same_header(it, name)))
    }

    /// Only a guard has a `caller`, and only a guard is strict.
    fn find(
        &self,
        method: &Method,
        head: &Parts,
        fields: &Fields,
        caller: Option<&Caller>,
    ) -> Result<Option<Classified<'_>>, Unreadable> {
        let path = Path::new(head.uri.path()).ok_or(Unreadable::Path)?;
        let query = &query_of(head);
        let read = |params| {
            let sources = Sources { method, head, query, params, fields, caller };
            (Values::read(&self.spec.keys, &sources), sources)
        };
        // Routes with no paths of their own have the same values, so those are read and checked
        // once.
        let mut common = None;
        for (name, route, route_keys) in self.routes() {
            let mut own;
            let (found, unchecked) = if route.on.is_empty() {
                let read = || self.params(route, method, &path).map(read);
                (common.get_or_insert_with(read), &route_keys.new_keys)
            } else {
                own = self.params(route, method, &path).map(read);
                (&mut own, &route_keys.keys)
            };
            let Some((values, sources)) = found else { continue };
            for (key, spec) in unchecked
                .iter()
                .filter(|key| caller.is_some() && (values.is_present(**key) || !query.is_empty()))
                .filter_map(|index| self.spec.keys.get_index(*index))
            {
                sources.check(key, spec)?;
            }
            if let Some((values, _)) = found.take_if(|(values, _)| values.satisfy(&route.when)) {
                let mut call = Classified::new(self, (name, route), values, caller.is_some());
                let mut safe_methods = self.spec.safe_methods.iter().flatten();
                call.safe |= safe_methods.any(|safe| safe.eq_ignore_ascii_case(method.as_str()));
                return Ok(Some(call));
            }
        }
        Ok(None)
    }

    fn params<'p>(
        &'p self,
        route: &'p RouteSpec,
        method: &Method,
        path: &'p Path<'_>,
    ) -> Option<Params<'p>> {
        match (&route.on[..], &self.spec.paths[..]) {
            ([], []) => Some(Params::new()),
            ([], endpoints) | (endpoints, _) => {
                endpoints.iter().find_map(|endpoint: &Endpoint| endpoint.matches(method, path))
            }
        }
    }
}

fn query_of(head: &Parts) -> Vec<(Cow<'_, str>, Cow<'_, str>)> {
    head.uri
        .query()
        .map(|query| form_urlencoded::parse(query.as_bytes()).collect())
        .unwrap_or_default()
}
