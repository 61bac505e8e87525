<?xml version="1.0" encoding="UTF-8"?>
<DJ_PLAYLISTS Version="1.0.0">
  <PRODUCT Name="musicality" Version="0.2.0" Company="" />
  <COLLECTION Entries="1">
    <TRACK TrackID="1" Name="song" Artist="" TotalTime="6" AverageBpm="120.00" Location="file://localhost/tmp/tmpu_mwqaft/song.m4a">
      <TEMPO Inizio="0.250" Bpm="120.00" Metro="4/4" Battito="1" />
    </TRACK>
  </COLLECTION>
  <PLAYLISTS>
    <NODE Type="0" Name="ROOT" Count="1">
      <NODE Name="musicality" Type="1" KeyType="0" Entries="1">
        <TRACK Key="1" />
      </NODE>
    </NODE>
  </PLAYLISTS>
  <!-- musicality times, version 3 -->
</DJ_PLAYLISTS>
