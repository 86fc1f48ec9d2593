/* RACE_POINT() marks a window in which another thread's step matters. It is empty unless the build
 * has --enable-race-points; then it delays at random, seeded by BTHREAD_TEST_SEED. */
#ifndef BTU_BASE_RACE_H
#define BTU_BASE_RACE_H

#ifdef BTU_RACE_POINTS
void btu_race_point(void);
#define RACE_POINT() btu_race_point()
#else
#define RACE_POINT() ((void)0)
#endif

#endif
