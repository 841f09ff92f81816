/* Gives each frame as a viewer shows it. What nothing has covered is transparent black. */
#include <gif_lib.h>
#include <string.h>

#include "decoders.h"

/* Pixels that overhang the picture must be decoded too, and a byte can stand for thousands. */
enum { MOST_HIDDEN_PIXELS = 1 << 26 };

typedef struct {
  uint8_t red, green, blue, alpha;
} Pixel;

/* The part of a frame that lies on the canvas. */
typedef struct {
  uint32_t left, top, width, height;
} Area;

static GifFileType* gif;
static bool is_cut_off;
/* The position of the first block after the header. */
static uint32_t first_block;

static int on_read(GifFileType* unused, uint8_t* target, int count) {
  const int got = read_some(target, count);
  is_cut_off = got < count;
  return got;
}

static _Noreturn void fail_with(int code) {
  const char* text = GifErrorString(code);
  fail("%s", is_cut_off ? CUT_OFF : text ? text : "it is damaged");
}

static void check(int status) {
  if (status == GIF_ERROR) fail_with(gif->Error);
}

static void close_gif(void) {
  DGifCloseFile(gif, NULL);
  gif = NULL;
}

static void read_extension(GraphicsControlBlock* control) {
  int code;
  uint8_t* block;
  check(DGifGetExtension(gif, &code, &block));
  /* This leaves `control` as it is if the block has the wrong length. */
  if (block && code == GRAPHICS_EXT_FUNC_CODE) DGifExtensionToGCB(block[0], block + 1, control);
  while (block) check(DGifGetExtensionNext(gif, &block));
}

/* Moves to the pixels of the next frame, if there is one. Like viewers, it needs no trailer. */
static bool find_frame(GraphicsControlBlock* control) {
  *control = (GraphicsControlBlock){.TransparentColor = NO_TRANSPARENT_COLOR};
  GifRecordType type;
  while (DGifGetRecordType(gif, &type) == GIF_OK && type != TERMINATE_RECORD_TYPE) {
    if (type == IMAGE_DESC_RECORD_TYPE) {
      check(DGifGetImageHeader(gif));
      return true;
    }
    read_extension(control);
  }
  return false;
}

static void skip_pixels(void) {
  uint8_t* block;
  do check(DGifGetCodeNext(gif, &block));
  while (block);
}

static uint32_t clipped(uint32_t start, uint32_t length, uint32_t limit) {
  return start >= limit ? 0 : length < limit - start ? length : limit - start;
}

static Area visible_area(void) {
  const GifImageDesc* frame = &gif->Image;
  const uint32_t width = clipped(frame->Left, frame->Width, job.shape.width);
  const uint32_t height = clipped(frame->Top, frame->Height, job.shape.height);
  return width == 0 || height == 0 ? (Area){0} : (Area){frame->Left, frame->Top, width, height};
}

static Pixel* row_of(Pixel* canvas, Area area, uint32_t y) {
  return canvas + (area.top + y) * job.shape.width + area.left;
}

static void draw_row(Pixel* row, const uint8_t* indices, uint32_t count, int transparent) {
  const ColorMapObject* palette = gif->Image.ColorMap ? gif->Image.ColorMap : gif->SColorMap;
  if (!palette) fail("a frame has no palette");
  const int colours = palette->ColorCount;
  const GifColorType* table = palette->Colors;
  for (uint32_t x = 0; x < count; x++) {
    const int index = indices[x];
    if (index == transparent) continue;
    if (index >= colours) fail("it uses colour %d of a palette of %d", index, colours);
    row[x] = (Pixel){table[index].Red, table[index].Green, table[index].Blue, 255};
  }
}

static void draw_frame(Pixel* canvas, Area area, int transparent) {
  typedef struct {
    uint32_t first, step;
  } Pass;
  static const Pass plain[] = {{0, 1}, {0}}, interlaced[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}, {0}};
  static uint8_t indices[UINT16_MAX];
  if (area.width == 0) {
    skip_pixels();
    return;
  }
  for (const Pass* pass = gif->Image.Interlace ? interlaced : plain; pass->step; pass++) {
    for (uint32_t y = pass->first; y < (uint32_t)gif->Image.Height; y += pass->step) {
      check(DGifGetLine(gif, indices, gif->Image.Width));
      if (y < area.height) draw_row(row_of(canvas, area, y), indices, area.width, transparent);
    }
  }
}

static void decode_gif(void) {
  const uint32_t count = job.shape.height * job.shape.width;
  Pixel* canvas = job_allocate(count, sizeof(Pixel));
  Pixel* spare = NULL;
  job.position = first_block;
  for (uint32_t frame = 0; frame < job.shape.frames; frame++) {
    GraphicsControlBlock control;
    if (!find_frame(&control)) fail("frame %u is damaged", frame + 1);
    const Area area = visible_area();
    Pixel* shown = canvas;
    if (control.DisposalMode == DISPOSE_PREVIOUS) {
      if (!spare) spare = job_allocate(count, sizeof(Pixel));
      shown = memcpy(spare, canvas, count * sizeof(Pixel));
    }
    draw_frame(shown, area, control.TransparentColor);
    write_rgba((const uint8_t*)shown, count);
    if (control.DisposalMode != DISPOSE_BACKGROUND) continue;
    for (uint32_t y = 0; y < area.height; y++) {
      memset(row_of(canvas, area, y), 0, area.width * sizeof(Pixel));
    }
  }
}

static uint32_t larger(uint32_t a, uint32_t b) {
  return a > b ? a : b;
}

Decode open_gif(bool first_frame_only) {
  int code;
  job.close = close_gif;
  gif = DGifOpen(NULL, on_read, &code);
  if (!gif) fail_with(code);
  first_block = job.position;

  Shape* shape = &job.shape;
  GraphicsControlBlock control;
  if (!find_frame(&control)) fail("%s", is_cut_off ? CUT_OFF : "it has no frame");
  /* Some programs write a screen that is too small, or empty. Viewers grow it to the first frame.
   */
  shape->height = larger(gif->SHeight, gif->Image.Top + gif->Image.Height);
  shape->width = larger(gif->SWidth, gif->Image.Left + gif->Image.Width);
  skip_pixels();
  uint64_t hidden_pixels = 0;
  for (; !first_frame_only && find_frame(&control); shape->frames++) {
    const Area area = visible_area();
    hidden_pixels +=
        (uint64_t)gif->Image.Width * gif->Image.Height - (uint64_t)area.width * area.height;
    skip_pixels();
  }
  if (hidden_pixels > MOST_HIDDEN_PIXELS) fail("its frames reach far outside the picture");
  check_size(shape->frames, shape->height, shape->width);
  if (shape->channels == 0) shape->channels = 3;
  return decode_gif;
}
