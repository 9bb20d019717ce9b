// An ASP.NET server on loopback.
using System;
using System.Linq;
using Microsoft.AspNetCore.Builder;
using Microsoft.Extensions.Logging;

var builder = WebApplication.CreateBuilder();
builder.Logging.ClearProviders();

var app = builder.Build();
app.MapGet("/items/{page}", (int page, string q) =>
    Enumerable.Range(0, 20).Select(n => new { Id = 20 * page + n, Name = $"{q} {n}" }).ToList());
app.Lifetime.ApplicationStarted.Register(() => Console.WriteLine("running"));
app.Run("http://127.0.0.1:8080");
