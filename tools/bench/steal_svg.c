/* The heat map: a matrix of victim by thief for each idle state, and one for the floor. */
#include "steal.h"
#include "svg.h"

#include <math.h>
#include <string.h>

enum {
    PANELS = IDLE_STATES + 1,
    CELL_WIDTH = 76,
    CELL_HEIGHT = 42,
    GRID_LEFT = 56, /* within a panel */
    GRID_TOP = 58,
    PANEL_GAP = 16,
    LEGEND_HEIGHT = 74,
    MIN_WIDTH = 720,
};

/* One logarithmic scale for every picture, so that two machines' maps can be compared by eye. */
static const struct {
    const char *label;
    unsigned rgb;
} decades[] = {{"0.01", 0xffffe0}, {"0.1", 0xffefa8}, {"1", 0xfec965},
               {"10", 0xf58634},   {"100", 0xc62f22}, {"1000", 0x5e0b1f}};

enum { LAST_DECADE = sizeof decades / sizeof *decades - 1 };

static double position_of(double us)
{
    return fmin(fmax(log10(us) + 2, 0), LAST_DECADE);
}

static unsigned colour_at(double position)
{
    int below = position < LAST_DECADE ? (int)position : LAST_DECADE - 1;
    double share = position - below;
    unsigned rgb = 0;
    for (int shift = 0; shift < 24; shift += 8) {
        double from = decades[below].rgb >> shift & 0xff;
        double to = decades[below + 1].rgb >> shift & 0xff;
        rgb |= (unsigned)lround(from + share * (to - from)) << shift;
    }
    return rgb;
}

static int index_of(const struct steal_axis *axis, const struct cell *id)
{
    int index = 0;
    while (index < axis->count - 1 && axis->ids[index] != (int)id->number)
        index++;
    return index;
}

static void draw_cell(FILE *svg, int x, int y, double us, double p99_us)
{
    char buffer[32];
    if (isnan(us)) {
        svg_text(svg, x + CELL_WIDTH / 2, y + 24, "text-anchor='middle' font-size='10'",
                 "no samples");
        return;
    }
    svg_rect(svg, x, y, CELL_WIDTH - 2, CELL_HEIGHT - 2, colour_at(position_of(us)));
    fprintf(svg, "<g text-anchor='middle' fill='%s'>\n", position_of(us) > 3.5 ? "#fff" : "#000");
    svg_text(svg, x + CELL_WIDTH / 2, y + (isnan(p99_us) ? 25 : 18),
             "font-size='14' font-weight='bold'", "%s", format_number(us, buffer));
    if (!isnan(p99_us))
        svg_text(svg, x + CELL_WIDTH / 2, y + 33, "font-size='10'", "p99 %s",
                 format_number(p99_us, buffer));
    fputs("</g>\n", svg);
}

static void draw_grid(FILE *svg, const struct steal_axis *axis, int x, int y)
{
    int middle = y + axis->count * CELL_HEIGHT / 2;
    char upright[96];
    snprintf(upright, sizeof upright, "text-anchor='middle' transform='rotate(-90 %d %d)'", x - 36,
             middle);
    svg_text(svg, x - 36, middle, upright, "victim %s", axis->kind);
    svg_text(svg, x + axis->count * CELL_WIDTH / 2, y - 22, "text-anchor='middle'", "thief %s",
             axis->kind);
    for (int i = 0; i < axis->count; i++) {
        svg_text(svg, x + i * CELL_WIDTH + CELL_WIDTH / 2, y - 6, "text-anchor='middle'", "%d",
                 axis->ids[i]);
        svg_text(svg, x - 8, y + i * CELL_HEIGHT + 24, "text-anchor='end'", "%d", axis->ids[i]);
        for (int j = 0; j < axis->count; j++)
            svg_rect(svg, x + j * CELL_WIDTH, y + i * CELL_HEIGHT, CELL_WIDTH - 2, CELL_HEIGHT - 2,
                     0xeeeeee);
    }
}

static void draw_panel(FILE *svg, const struct report *report, int panel, int x, int y)
{
    const struct steal_axis *axis = report->drawn;
    bool is_floor = panel == IDLE_STATES;
    const char *state = idle_state_names[is_floor ? 0 : panel];
    svg_text(svg, x + GRID_LEFT, y + 14, "font-weight='bold'", "%s%s",
             is_floor ? "floor: one cache line" : state, is_floor ? "" : " thief");
    x += GRID_LEFT;
    y += GRID_TOP;
    draw_grid(svg, axis, x, y);
    for (size_t row = 0; row < report_rows(report); row++) {
        const struct cell *cells = report_cell(report, row, 0);
        if (strcmp(cells[STEAL_STATE].text, state) == 0)
            draw_cell(svg, x + index_of(axis, &cells[STEAL_THIEF]) * CELL_WIDTH,
                      y + index_of(axis, &cells[STEAL_VICTIM]) * CELL_HEIGHT,
                      cells[is_floor ? STEAL_FLOOR : STEAL_P50].number,
                      is_floor ? NAN : cells[STEAL_P99].number);
    }
}

static void draw_legend(FILE *svg, int x, int y)
{
    enum { STEPS = 10, STEP_WIDTH = 7 };
    svg_text(svg, x, y + 18, "", "Median, in microseconds. Grey: no such pair of CPUs.");
    for (int step = 0; step < LAST_DECADE * STEPS; step++)
        svg_rect(svg, x + step * STEP_WIDTH, y + 28, STEP_WIDTH, 14,
                 colour_at((step + 0.5) / STEPS));
    for (int i = 0; i <= LAST_DECADE; i++)
        svg_text(svg, x + i * STEPS * STEP_WIDTH, y + 58, "text-anchor='middle'", "%s",
                 decades[i].label);
}

void steal_draw(FILE *svg, const struct report *report)
{
    const struct steal_axis *axis = report->drawn;
    int across = axis->count <= 2 ? PANELS : 2;
    int panel_width = GRID_LEFT + (axis->count < 2 ? 2 : axis->count) * CELL_WIDTH + PANEL_GAP;
    int panel_height = GRID_TOP + axis->count * CELL_HEIGHT + PANEL_GAP;
    int width = 2 * SVG_MARGIN + across * panel_width;
    int panels_height = PANELS / across * panel_height;
    int top = svg_begin(svg, report, width < MIN_WIDTH ? MIN_WIDTH : width,
                        panels_height + LEGEND_HEIGHT - SVG_MARGIN);
    for (int panel = 0; panel < PANELS; panel++)
        draw_panel(svg, report, panel, SVG_MARGIN + panel % across * panel_width,
                   top + panel / across * panel_height);
    draw_legend(svg, SVG_MARGIN + GRID_LEFT, top + panels_height);
    svg_end(svg);
}
