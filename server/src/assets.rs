//! The pages and their modules, embedded in the binary.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use daybook_climate::map::WORLD_SVG;

use crate::error::HttpError;

macro_rules! embed_files {
    ($($path:literal)*) => { [$(include_str!(concat!("../assets/", $path))),*] };
}

/// The paths that the router in `app.js` renders.
const PAGES: [&str; 9] =
    ["/", "/day", "/table", "/stations", "/station", "/revisions", "/changes", "/top", "/sql"];

struct Asset {
    content: &'static str,
    media_type: &'static str,
    etag: String,
}

static ASSETS: LazyLock<HashMap<&str, Asset>> = LazyLock::new(|| {
    let [page, icon, style] = embed_files!("index.html" "icon.svg" "style.css");
    let files = [
        ("index.html", page),
        ("icon.svg", icon),
        ("style.css", style),
        ("app.js", SCRIPT.as_str()),
        ("world.svg", WORLD_SVG),
    ];
    files.into_iter().map(|(path, content)| (path, Asset::new(path, content))).collect()
});

/// All modules as one, since a request for each takes a third of the time to draw a page. They
/// share one scope, so their top-level names must be unique. Each follows those that it imports.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let modules = embed_files! {
        "lib/dom.js" "lib/format.js" "lib/arrow.js" "lib/api.js" "lib/command.js"
        "lib/dataset.js" "views/colors.js" "views/controls.js" "views/messages.js" "views/table.js"
        "views/viewport.js" "views/world.js" "views/chart.js" "views/map.js"
        "pages/changes.js" "pages/dataset.js" "pages/day.js" "pages/revisions.js" "pages/sql.js"
        "pages/station_layers.js" "pages/station.js" "pages/stations.js" "pages/table.js"
        "pages/top.js" "app.js"
    };
    modules.map(strip_imports).concat()
});

/// Returns the code after the last `import` statement.
fn strip_imports(module: &str) -> &str {
    module.rsplit_once(".js\";").map_or(module, |(_, code)| code)
}

impl Asset {
    fn new(path: &str, content: &'static str) -> Asset {
        let media_type = match path.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("svg") => "image/svg+xml",
            _ => "text/javascript; charset=utf-8",
        };
        let mut hasher = DefaultHasher::new();
        content.hash(&mut hasher);
        Asset { content, media_type, etag: format!("\"{:x}\"", hasher.finish()) }
    }

    fn create_response(&self, request_headers: &HeaderMap) -> Response {
        let headers = [(header::CONTENT_TYPE, self.media_type), (header::ETAG, &*self.etag)];
        match request_headers.get(header::IF_NONE_MATCH).is_some_and(|etag| *etag == *self.etag) {
            true => (StatusCode::NOT_MODIFIED, headers).into_response(),
            false => (headers, self.content).into_response(),
        }
    }
}

pub(crate) async fn get_asset(
    Path(path): Path<String>,
    headers: HeaderMap,
) -> Result<Response, HttpError> {
    let asset = ASSETS.get(path.as_str()).ok_or_else(create_not_found_error)?;
    Ok(asset.create_response(&headers))
}

pub(crate) async fn get_page(uri: Uri, headers: HeaderMap) -> Result<Response, HttpError> {
    let page = PAGES.contains(&uri.path()).then(|| ASSETS["index.html"].create_response(&headers));
    page.ok_or_else(create_not_found_error)
}

fn create_not_found_error() -> HttpError {
    HttpError::new(
        StatusCode::NOT_FOUND,
        "there is no such path: pages start at /, the API at /api",
    )
}
