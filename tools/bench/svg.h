/* The parts that every picture has. */
#ifndef BENCH_SVG_H
#define BENCH_SVG_H

#include "report.h"

enum { SVG_MARGIN = 20 };

/* Opens the picture, with the title and the facts above `height` free pixels. Returns their top. */
int svg_begin(FILE *, const struct report *, int width, int height);
void svg_end(FILE *);

/* `style` holds further attributes, such as "text-anchor='end'". The text is escaped. */
__attribute__((format(printf, 5, 6))) void svg_text(FILE *, int x, int y, const char *style,
                                                    const char *format, ...);
void svg_rect(FILE *, int x, int y, int width, int height, unsigned rgb);

#endif
