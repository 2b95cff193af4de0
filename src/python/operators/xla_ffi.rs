//! XLA's foreign function interface, as a safe call. It follows `xla/ffi/api/c_api.h` in jaxlib.
//!
//! XLA only ever appends to its structs, so each one here stops at the last field that we use.

use std::ffi::{CString, c_char, c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::slice;

use crate::error::Few;

/// The versions that these declarations were checked against.
const OLDEST: (c_int, c_int) = (0, 1);
const LATEST: (c_int, c_int) = (0, 3);

const METADATA_EXTENSION: c_int = 1;
const INVALID_ARGUMENT: c_int = 3;
const STRING_ATTRIBUTE: c_int = 4;
const S32: c_int = 4;
const S64: c_int = 5;
const F32: c_int = 11;
const F64: c_int = 12;

/// How most structs start.
#[repr(C)]
struct Header {
    struct_size: usize,
    extension_start: *mut Extension,
}

impl Header {
    fn of<T>() -> Self {
        Self { struct_size: size_of::<T>(), extension_start: null_mut() }
    }
}

#[repr(C)]
struct Extension {
    struct_size: usize,
    kind: c_int,
    next: *mut Extension,
}

#[repr(C)]
struct MetadataExtension {
    base: Extension,
    metadata: *mut Metadata,
}

#[repr(C)]
struct Metadata {
    struct_size: usize,
    api_version: Version,
    traits: u32,
}

#[repr(C)]
struct Version {
    header: Header,
    major: c_int,
    minor: c_int,
}

#[repr(C)]
struct Api {
    header: Header,
    api_version: Version,
    internal_api: *const c_void,
    error_create: unsafe extern "C" fn(*mut ErrorCreateArgs) -> *mut c_void,
}

#[repr(C)]
struct ErrorCreateArgs {
    header: Header,
    message: *const c_char,
    code: c_int,
}

#[repr(C)]
struct Buffer {
    header: Header,
    dtype: c_int,
    data: *mut c_void,
    rank: i64,
    dims: *const i64,
}

/// `XLA_FFI_Args` or `XLA_FFI_Rets`, whose only kind of item is a buffer.
#[repr(C)]
struct BufferList {
    header: Header,
    size: i64,
    kinds: *const c_int,
    items: *const *const Buffer,
}

#[repr(C)]
struct ByteSpan {
    start: *const u8,
    len: usize,
}

#[repr(C)]
struct Attributes {
    header: Header,
    size: i64,
    kinds: *const c_int,
    names: *const *const ByteSpan,
    items: *const *const c_void,
}

#[repr(C)]
struct CallFrame {
    header: Header,
    api: *const Api,
    context: *mut c_void,
    stage: c_int,
    args: BufferList,
    rets: BufferList,
    attrs: Attributes,
}

pub(super) enum Values<'a> {
    I32(&'a [i32]),
    I64(&'a [i64]),
    F32(&'a [f32]),
    F64(&'a [f64]),
}

pub(super) struct Argument<'a> {
    pub shape: &'a [i64],
    pub values: Values<'a>,
}

pub(super) enum Output<'a> {
    F32(&'a mut [f32]),
    F64(&'a mut [f64]),
}

pub(super) trait Work {
    /// `key` is the call's one attribute.
    fn run(key: &[u8], arguments: &[Argument], outputs: &mut [Output]) -> Result<(), String>;
}

/// The address of an `XLA_FFI_Handler` that does `W`.
pub(super) fn handler_address<W: Work>() -> usize {
    (handle::<W> as *const ()).expose_provenance()
}

/// Returns null, or an error for XLA to own.
///
/// # Safety
/// `frame` is what XLA passed to a handler for the execute stage, which has not returned yet.
/// The call aliases no result with an argument.
unsafe extern "C" fn handle<W: Work>(frame: *mut CallFrame) -> *mut c_void {
    // SAFETY: the frame is valid during the call, as is its table of functions unless that is null.
    let (frame, api) = unsafe { (&*frame, (*frame).api.as_ref()) };
    let extension = frame.header.extension_start;
    // SAFETY: an extension's kind says what struct it starts, and its metadata is ours to fill in.
    unsafe {
        if !extension.is_null() && (*extension).kind == METADATA_EXTENSION {
            // XLA refuses a version later than its own, and at first did not say what that is.
            let own = api.map_or(OLDEST, |api| (api.api_version.major, api.api_version.minor));
            let ((major, minor), header) = (own.min(LATEST), Header::of::<Version>());
            let metadata = (*extension.cast::<MetadataExtension>()).metadata;
            (*metadata).api_version = Version { header, major, minor };
            (*metadata).traits = 0;
            return null_mut();
        }
    }
    let api = api.expect("every call has XLA's functions");
    // SAFETY: this is a call, and not a request for metadata, so the frame is filled in.
    let outcome = catch_unwind(AssertUnwindSafe(|| unsafe { execute::<W>(frame) }));
    let Err(message) = outcome.unwrap_or_else(|_| Err("streamsig panicked".into())) else {
        return null_mut();
    };
    let message = CString::new(message.replace('\0', " ")).unwrap_or_default();
    let header = Header::of::<ErrorCreateArgs>();
    let mut args = ErrorCreateArgs { header, message: message.as_ptr(), code: INVALID_ARGUMENT };
    // SAFETY: the arguments are whole, and XLA copies the message.
    unsafe { (api.error_create)(&raw mut args) }
}

/// # Safety
/// As for [`handle`], and the frame is that of a call.
unsafe fn execute<W: Work>(frame: &CallFrame) -> Result<(), String> {
    let (mut arguments, mut outputs) = (Few::new(), Few::new());
    // SAFETY: each list has `size` items, and each buffer has `rank` axes and as many aligned
    // values as those give, of its `dtype`. Until we return, nothing writes to an argument, and
    // nothing else uses a result.
    let key = unsafe {
        let attrs = &frame.attrs;
        if items(attrs.kinds, attrs.size) != [STRING_ATTRIBUTE] {
            return Err("the call must have one attribute, which names its operator".into());
        }
        for &buffer in items(frame.args.items, frame.args.size) {
            let Buffer { dtype, data, rank, dims, .. } = *buffer;
            let shape = items(dims, rank);
            let count = shape.iter().product();
            let values = match dtype {
                S32 => Values::I32(items(data.cast(), count)),
                S64 => Values::I64(items(data.cast(), count)),
                F32 => Values::F32(items(data.cast(), count)),
                F64 => Values::F64(items(data.cast(), count)),
                _ => return Err(format!("an argument has XLA's type {dtype}")),
            };
            arguments.push(Argument { shape, values });
        }
        for &buffer in items(frame.rets.items, frame.rets.size) {
            let Buffer { dtype, data, rank, dims, .. } = *buffer;
            let count = items(dims, rank).iter().product();
            outputs.push(match dtype {
                F32 => Output::F32(items_mut(data.cast(), count)),
                F64 => Output::F64(items_mut(data.cast(), count)),
                _ => return Err(format!("a result has XLA's type {dtype}")),
            });
        }
        let key = &*(*attrs.items).cast::<ByteSpan>();
        items(key.start, key.len as i64)
    };
    W::run(key, &arguments, &mut outputs)
}

/// # Safety
/// That of [`slice::from_raw_parts`], unless `count` is zero: then XLA may pass null.
unsafe fn items<'a, T>(start: *const T, count: i64) -> &'a [T] {
    // SAFETY: the caller's.
    if count > 0 { unsafe { slice::from_raw_parts(start, count as usize) } } else { &[] }
}

/// # Safety
/// That of [`slice::from_raw_parts_mut`], unless `count` is zero.
unsafe fn items_mut<'a, T>(start: *mut T, count: i64) -> &'a mut [T] {
    // SAFETY: the caller's.
    if count > 0 { unsafe { slice::from_raw_parts_mut(start, count as usize) } } else { &mut [] }
}
