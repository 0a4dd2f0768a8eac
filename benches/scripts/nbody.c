#include <math.h>

#include "script.h"

#define BODIES 5

struct body {
  double x, y, z, vx, vy, vz, mass;
};

static struct body bodies[BODIES];

static void launch(struct body *planet, double distance, double angle, double mass) {
  double speed = 2.0 * M_PI / sqrt(distance);
  planet->x = distance * cos(angle);
  planet->y = distance * sin(angle);
  planet->z = 0.02 * planet->x;
  planet->vx = -speed * sin(angle);
  planet->vy = speed * cos(angle);
  planet->mass = 4.0 * M_PI * M_PI * mass;
}

static void advance(double dt) {
  for (long i = 0; i < BODIES; i++) {
    struct body *a = &bodies[i];
    for (long j = i + 1; j < BODIES; j++) {
      struct body *b = &bodies[j];
      double dx = a->x - b->x, dy = a->y - b->y, dz = a->z - b->z;
      double squared = dx * dx + dy * dy + dz * dz, pull = dt / (squared * sqrt(squared));
      a->vx -= dx * b->mass * pull;
      a->vy -= dy * b->mass * pull;
      a->vz -= dz * b->mass * pull;
      b->vx += dx * a->mass * pull;
      b->vy += dy * a->mass * pull;
      b->vz += dz * a->mass * pull;
    }
    a->x += dt * a->vx;
    a->y += dt * a->vy;
    a->z += dt * a->vz;
  }
}

static double energy(void) {
  double sum = 0.0;
  for (long i = 0; i < BODIES; i++) {
    struct body *a = &bodies[i];
    sum += 0.5 * a->mass * (a->vx * a->vx + a->vy * a->vy + a->vz * a->vz);
    for (long j = i + 1; j < BODIES; j++) {
      double dx = a->x - bodies[j].x, dy = a->y - bodies[j].y, dz = a->z - bodies[j].z;
      sum -= a->mass * bodies[j].mass / sqrt(dx * dx + dy * dy + dz * dz);
    }
  }
  return sum;
}

int main(void) {
  bodies[0].mass = 4.0 * M_PI * M_PI;
  launch(&bodies[1], 5.2, 0.0, 9.55e-4);
  launch(&bodies[2], 9.6, 1.0, 2.86e-4);
  launch(&bodies[3], 19.2, 2.5, 4.37e-5);
  launch(&bodies[4], 30.1, 4.0, 5.15e-5);
  for (long steps = readint(); steps > 0; steps--) advance(0.01);
  print((long)(energy() * 1e9));
}
