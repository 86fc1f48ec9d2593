#include "svg.h"

#include <stdarg.h>
#include <string.h>

enum { FACT_LETTER_WIDTH = 7, FACT_LINE_HEIGHT = 16, FIRST_FACT_Y = 52 };

void svg_text(FILE *svg, int x, int y, const char *style, const char *format, ...)
{
    char text[512];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);

    fprintf(svg, "<text x='%d' y='%d' %s>", x, y, style);
    for (const char *letter = text; *letter; letter++) {
        if (strchr("<>&", *letter))
            fprintf(svg, "&#%d;", *letter);
        else
            fputc(*letter, svg);
    }
    fputs("</text>\n", svg);
}

void svg_rect(FILE *svg, int x, int y, int width, int height, unsigned rgb)
{
    fprintf(svg, "<rect x='%d' y='%d' width='%d' height='%d' fill='#%06x'/>\n", x, y, width, height,
            rgb);
}

/* Returns the last line's y. Without a file it only measures. */
static int lay_out_facts(FILE *svg, const struct report *report, int width)
{
    char line[512] = "";
    size_t room = (size_t)(width - 2 * SVG_MARGIN) / FACT_LETTER_WIDTH;
    room = room < 200 ? room : 200;
    int y = FIRST_FACT_Y;
    for (size_t i = 0; i < report->fact_count; i++) {
        char buffer[32];
        size_t used = strlen(line);
        snprintf(line + used, sizeof line - used, "%s%s: %s", used ? "; " : "",
                 report->facts[i].key, cell_format(&report->facts[i].value, buffer));
        const struct fact *next = i + 1 < report->fact_count ? &report->facts[i + 1] : NULL;
        if (next && strlen(line) + strlen(next->key) + strlen(next->value.text) + 8 < room)
            continue;
        if (svg)
            svg_text(svg, SVG_MARGIN, y, "font-size='11' fill='#555'", "%s", line);
        line[0] = '\0';
        y += next ? FACT_LINE_HEIGHT : 0;
    }
    return y;
}

int svg_begin(FILE *svg, const struct report *report, int width, int height)
{
    int top = lay_out_facts(NULL, report, width) + SVG_MARGIN;
    height += top + SVG_MARGIN;
    fprintf(svg,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' viewBox='0 0 %d %d'"
            " font-family='sans-serif' font-size='12'>\n",
            width, height, width, height);
    svg_rect(svg, 0, 0, width, height, 0xffffff);
    svg_text(svg, SVG_MARGIN, 30, "font-size='15' font-weight='bold'", "%s%s", report->title,
             report->simulated ? " (simulated topology)" : "");
    lay_out_facts(svg, report, width);
    return top;
}

void svg_end(FILE *svg)
{
    fputs("</svg>\n", svg);
}
