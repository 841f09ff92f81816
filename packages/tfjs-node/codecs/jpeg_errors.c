#include "jpeg_errors.h"

#include "job.h"

static void on_error(j_common_ptr jpeg) {
  char text[JMSG_LENGTH_MAX];
  jpeg->err->format_message(jpeg, text);
  fail("%s", text);
}

static void on_warning(j_common_ptr jpeg, int level) {}

struct jpeg_error_mgr* jpeg_errors(void) {
  static struct jpeg_error_mgr errors;
  jpeg_std_error(&errors);
  errors.error_exit = on_error;
  errors.emit_message = on_warning;
  return &errors;
}
